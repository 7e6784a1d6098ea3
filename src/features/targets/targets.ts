import { FORMAT } from "../../runs/run.ts";
import { InputError } from "../../system/errors.ts";
import {
  changeTargets,
  hasName,
  type NamedTarget,
  readTargets,
} from "../../system/store/targets.ts";
import { checkDestination } from "../../system/target/ssh/failures.ts";

export interface TargetList {
  format: typeof FORMAT;
  kind: "targets";
  targets: NamedTarget[];
}

export interface AddTargetOptions {
  /** Folders there to put before `PATH`. Each starts with `/` or `~`. */
  path?: readonly string[] | undefined;
  /** Replace a target of the same name. */
  force?: boolean | undefined;
}

export async function targets(): Promise<TargetList> {
  return { format: FORMAT, kind: "targets", targets: await readTargets() };
}

/** Stores a name for a destination of ssh's. It does not connect. */
export async function addTarget(
  name: string,
  destination: string,
  { path = [], force }: AddTargetOptions = {},
): Promise<TargetList> {
  if (!/^[\p{L}\d_][\p{L}\d_.-]{0,63}$/u.test(name)) {
    const fix = "Use letters, digits, dots and dashes, as in `target add box me@host`.";
    throw new InputError("bad-target", `${JSON.stringify(name)} cannot name a target.`, fix);
  }
  checkDestination(destination);
  const bad = path.find((folder) => !/^(\/|~$|~\/)[^:\n]*$/.test(folder));
  if (bad !== undefined) {
    const fix = "Give --path once for each folder, starting with / or with a quoted ~.";
    throw new InputError("bad-target", `${JSON.stringify(bad)} cannot go on PATH.`, fix);
  }
  await changeTargets((known) => {
    const old = known.find(hasName(name));
    if (old && !force) {
      const message = `The target ${old.name} is already ${old.destination}.`;
      throw new InputError("target-exists", message, "Add --force to replace it.");
    }
    return [...known.filter((one) => one !== old), { name, destination, path: [...path] }];
  });
  return targets();
}

export async function removeTarget(name: string): Promise<TargetList> {
  await changeTargets((known) => {
    const old = known.find(hasName(name));
    if (!old) {
      const names = known.map((one) => one.name).join(", ");
      const fix = names ? `The targets are: ${names}.` : "None has been added.";
      throw new InputError("target-not-found", `There is no target ${JSON.stringify(name)}.`, fix);
    }
    return known.filter((one) => one !== old);
  });
  return targets();
}
