/** Our own programs, which on another machine are those of the llamatach installed there. */
import { fileURLToPath } from "node:url";
import { InputError } from "../errors.ts";
import { VERSION } from "../version.ts";
import type { Target } from "./target.ts";

export const INSTALL_FIX = `Install Node 20 and llamatach ${VERSION} there, as on this machine. If ssh leaves them off PATH, give their folder to \`llamatach target add --path\`.`;

/** `file` is the program's path in `dist`, as `hardware/reference-worker.js`. */
export function workerArgv(target: Target, file: string): string[] {
  return [target.remote?.install?.node ?? process.execPath, `${distFolder(target)}${file}`];
}

/** Always the built files, so that they are found when this module runs from its source too. */
export function distFolder(target: Target): string {
  needWorkers(target, "This");
  return target.remote?.install?.dist ?? fileURLToPath(new URL("../../../dist/", import.meta.url));
}

/** Why none can start on the target, or `null` if they can. */
export function workerObstacle({ remote }: Target): string | null {
  if (!remote || remote.install?.version === VERSION) return null;
  const found = remote.install ? `has ${remote.install.version}` : "has none on PATH";
  return `needs llamatach ${VERSION} on ${remote.name}, which ${found}`;
}

/** `what` starts the sentence of the refusal. */
export function needWorkers(target: Target, what: string, otherwise: string = ""): void {
  const obstacle = workerObstacle(target);
  if (obstacle === null) return;
  const fix = `${INSTALL_FIX} ${otherwise}`.trim();
  throw new InputError("target-lacks-llamatach", `${what} ${obstacle}.`, fix);
}
