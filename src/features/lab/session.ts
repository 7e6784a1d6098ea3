/** What the lab's commands do before their own work. */
import { InputError } from "../../system/errors.ts";
import { archOf, type Build, buildLab, type Variant } from "./build/build.ts";
import { openLab } from "./variants/folder.ts";
import type { Rig } from "./variants/program.ts";
import { findVariant, SCALAR } from "./variants/recipe.ts";
import { buildThere, mirrorFolder } from "./variants/remote.ts";
import { checkModel, weightsOn } from "./weights/weights.ts";
import { emulatorArgv } from "../mix/analysis/emulator.ts";
import type { LabSetting } from "./record.ts";
import { fingerprint } from "../../system/store/cache.ts";
import { waitForLock } from "../../system/store/lock.ts";
import { localTarget } from "../../system/target/local.ts";
import type { Target } from "../../system/target/target.ts";
import { checkLabOptions, type LabOptions } from "./options.ts";

export interface Session {
  build: Build;
  /** Those that were asked for. The build has the scalar one too. */
  chosen: Variant[];
  rig: Rig;
  setting: LabSetting;
}

export function isEmulated(target: Target, options: LabOptions): boolean {
  return archOf(target, checkLabOptions(target, options)) !== target.arch;
}

/**
 * Builds the variants named, or all, and `extra`. The lab stays locked during `work`, so that
 * the binary that is timed is the one that was checked.
 */
export async function withBuild<T>(
  target: Target,
  names: readonly string[],
  extra: readonly string[],
  options: LabOptions,
  work: (build: Build, chosen: Variant[]) => Promise<T>,
): Promise<T> {
  const arch = checkLabOptions(target, options);
  if (options.model !== undefined) await checkModel(target, options.model);
  const lab = await openLab(localTarget, options.dir);
  const asked = names.map((name) => findVariant(lab.recipe, name).name);
  const [folder] = await localTarget.stat([lab.folder]);
  const name = `lab-${fingerprint(target.remote ? mirrorFolder(target, lab) : (folder?.realPath ?? ""))}`;
  const waiting = "Waiting for another llamatach to finish with this lab";
  const lock = await waitForLock(target, name, waiting, options);
  try {
    const variants = asked.length > 0 ? [...asked, ...extra] : undefined;
    const request = { arch, variants, kleidiai: options.kleidiai };
    const build = target.remote
      ? await buildThere(localTarget, target, lab, request, options)
      : await buildLab(target, lab, request, options);
    const chosen = build.variants.filter(({ name }) => !variants || asked.includes(name));
    if (chosen.length > 0) return await work(build, chosen);
    const reasons = build.leftOut.map(({ name, reason }) => `${name} is left out: ${reason}.`);
    throw new InputError(
      "lab-left-out",
      reasons.join("\n"),
      "`llamatach lab build` lists those that can be built.",
    );
  } finally {
    await lock.release();
  }
}

/** The same, with the scalar variant, the weights and the emulator that a run needs. */
export async function withSession<T>(
  target: Target,
  names: readonly string[],
  options: LabOptions & { model: string },
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const { signal, onEvent, threads = 1, sveBits, timeoutSeconds } = options;
  return withBuild(target, names, [SCALAR], options, async (build, chosen) => {
    const { folder, buildFolder, arch, emulated, compiler, leftOut } = build;
    const emulator = emulated ? await emulatorArgv(target, { sveBits }) : [];
    const weights = await weightsOn(localTarget, target, options.model, options);
    const timeoutMs = timeoutSeconds && timeoutSeconds * 1000;
    const rig = { target, weights, threads, emulator, timeoutMs, signal, onEvent };
    const setting = {
      folder,
      buildFolder,
      arch,
      emulated,
      compiler,
      weights: weights.name,
      threads,
      leftOut,
    };
    return work({ build, chosen, rig, setting });
  });
}
