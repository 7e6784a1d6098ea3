/** Builds a lab that is edited on this machine for another, in a folder of that one's store. */
import { setMaxListeners } from "node:events";
import { basename, join } from "node:path";
import { WorkError } from "../../../system/errors.ts";
import type { Observed } from "../../../system/events.ts";
import { fingerprint } from "../../../system/store/cache.ts";
import { storeError } from "../../../system/store/whole-file.ts";
import { storePaths } from "../../../system/store/paths.ts";
import { localTarget } from "../../../system/target/local.ts";
import type { Target } from "../../../system/target/target.ts";
import { type Build, type BuildRequest, buildLab } from "./build.ts";
import { type Lab, sourcePaths } from "../sources/folder.ts";

/** Where the target keeps its copy of a lab. */
export function mirrorFolder(target: Target, { folder }: Lab): string {
  return join(storePaths(target).cache, "lab", fingerprint(folder));
}

/** With the target's compiler or, if it has none, with this machine's. */
export async function buildRemote(
  target: Target,
  lab: Lab,
  request: BuildRequest,
  observed: Observed,
): Promise<Build> {
  const mirror = mirrorFolder(target, lab);
  const sources = await sourcePaths(localTarget, lab.folder);
  const names = sources.map((path) => basename(path));
  await send(sources, target, mirror, observed);
  const copies = await sourcePaths(target, mirror);
  await target.remove(copies.filter((path) => !names.includes(basename(path))));
  try {
    const build = await buildLab(target, { ...lab, folder: mirror }, request, observed);
    return { ...build, folder: lab.folder };
  } catch (error) {
    const lacking = error instanceof WorkError && error.code === "no-compiler";
    // Only Linux runs a static program that was linked elsewhere.
    if (!lacking || target.platform !== "linux") throw error;
  }
  const build = await buildLab(localTarget, lab, { ...request, runner: target }, observed);
  const buildFolder = join(mirror, "sent");
  const variants = build.variants.map((one) => ({ ...one, path: join(buildFolder, one.name) }));
  const made = build.variants.filter(({ fault }) => !fault).map(({ path }) => path);
  await target.remove(variants.filter(({ fault }) => fault).map(({ path }) => path));
  await send(made, target, buildFolder, observed);
  return { ...build, buildFolder, variants };
}

/** Sends each file unless the folder has one of its name and hash. */
async function send(
  paths: readonly string[],
  target: Target,
  folder: string,
  { signal, onEvent }: Observed,
): Promise<void> {
  const hash = (on: Target, path: string): Promise<string | null> =>
    on.hash(path).catch(() => null);
  const files = await Promise.all(
    paths.map(async (path) => {
      const copy = join(folder, basename(path));
      const [own, other] = await Promise.all([hash(localTarget, path), hash(target, copy)]);
      return own === null || own === other ? [] : [{ path, copy }];
    }),
  );
  const changed = files.flat();
  if (changed.length > 0)
    onEvent?.({ type: "status", message: `Sending the lab to ${target.remote?.name}` });
  // Each copy listens, and Node warns of more than ten.
  const shared = AbortSignal.any(signal ? [signal] : []);
  setMaxListeners(0, shared);
  try {
    await target.makeFolder(folder);
    await Promise.all(changed.map(({ path, copy }) => target.copy(path, copy, undefined, shared)));
  } catch (error) {
    throw signal?.aborted ? error : storeError(`${folder} on ${target.remote?.name}`, error);
  }
}
