/** What the lab's commands do before their own work. */
import { whileMeasuring } from "../../measure/lock.ts";
import { InputError } from "../../system/errors.ts";
import { archOf, type Build, buildLab, type Variant } from "./build/build.ts";
import { openLab } from "./sources/folder.ts";
import type { RunContext } from "./program.ts";
import { findVariant, SCALAR } from "./sources/recipe.ts";
import { buildRemote, mirrorFolder } from "./build/remote.ts";
import { checkModel, linkWeights, weightsOn } from "./weights/weights.ts";
import { emulatorArgv } from "../mix/index.ts";
import type { LabSetting } from "./kind.ts";
import { fingerprint } from "../../system/store/cache.ts";
import { waitForLock } from "../../system/store/lock.ts";
import { localTarget } from "../../system/target/local.ts";
import type { Target } from "../../system/target/target.ts";
import { checkLabOptions, type LabOptions } from "./options.ts";

export interface Session {
  /** All that were built, which always include the scalar one. */
  variants: Variant[];
  /** Those that were asked for. */
  chosen: Variant[];
  context: RunContext;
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
  const lab = await openLab(options.dir);
  const asked = names.map((name) => findVariant(lab.recipe, name).name);
  const [folder] = await localTarget.stat([lab.folder]);
  const name = `lab-${fingerprint(target.remote ? mirrorFolder(target, lab) : (folder?.realPath ?? ""))}`;
  const waiting = "Waiting for another llamatach to finish with this lab";
  const lock = await waitForLock(target, name, waiting, options);
  try {
    const variants = asked.length > 0 ? [...asked, ...extra] : undefined;
    const request = { arch, variants, kleidiai: options.kleidiai };
    const build = target.remote
      ? await buildRemote(target, lab, request, options)
      : await buildLab(target, lab, request, options);
    const chosen = build.variants.filter(({ name }) => !variants || asked.includes(name));
    if (chosen.length > 0) return await work(build, chosen);
    const reasons = build.leftOut.map(({ name, reason }) => `${name} is left out: ${reason}.`);
    const fix = "`llamatach lab build` lists those that can be built.";
    throw new InputError("lab-left-out", reasons.join("\n"), fix);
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
  return withBuild(target, names, [SCALAR], options, async ({ variants, ...build }, chosen) => {
    const emulator = build.emulated ? await emulatorArgv(target, { sveBits }) : [];
    const weights = await weightsOn(target, options.model, options);
    const timeoutMs = timeoutSeconds && timeoutSeconds * 1000;
    const context = { target, weights, threads, emulator, sveBits, timeoutMs, signal, onEvent };
    const setting = { ...build, weights: weights.name, threads };
    return work({ variants, chosen, context, setting });
  });
}

/** The same, while no other llamatach measures on the machine. */
export function withTimedSession<T>(
  target: Target,
  names: readonly string[],
  options: LabOptions & { model: string },
  work: (session: Session) => Promise<T>,
): Promise<T> {
  return withSession(target, names, options, async ({ context, ...session }) => {
    await linkWeights(target, session.setting.buildFolder, context.weights);
    return whileMeasuring(target, options, (locked) =>
      work({ ...session, context: { ...context, target: locked } }),
    );
  });
}
