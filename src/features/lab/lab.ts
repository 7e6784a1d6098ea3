/** `lab init`, `lab build` and `lab check`. */
import { LlamatachError } from "../../system/errors.ts";
import { Checker } from "./variants/check.ts";
import { labFolder } from "./variants/folder.ts";
import { initLab } from "./variants/init.ts";
import { type Verdict, verdictOf } from "./variants/result.ts";
import { defaultModel, hasDefaultWeights, linkWeights, weightsOn } from "./weights/weights.ts";
import type { LabBuild, LabCheck, LabInit } from "./answers.ts";
import { FORMAT } from "../../runs/run.ts";
import { localTarget } from "../../system/target/local.ts";
import type { Target } from "../../system/target/target.ts";
import type { LabBuildOptions, LabOptions } from "./options.ts";
import { isEmulated, withBuild, withSession } from "./session.ts";
import { onTarget } from "../../system/target/on-target.ts";

/** Writes the sources that the folder lacks, and changes none that it has. */
export async function labInit(folder?: string): Promise<LabInit> {
  const initialised = await initLab(localTarget, await labFolder(localTarget, folder));
  return { format: FORMAT, kind: "lab-init", ...initialised };
}

/** Builds the variants named, or all, and gives them weights, so that each runs by itself. */
export async function labBuild(
  names: readonly string[] = [],
  options: LabBuildOptions = {},
): Promise<LabBuild> {
  return onTarget(options, (target, watched) => buildOn(target, names, watched));
}

function buildOn(
  target: Target,
  names: readonly string[],
  options: LabBuildOptions,
): Promise<LabBuild> {
  return withBuild(target, names, [], options, async (build) => {
    const header = { format: FORMAT, kind: "lab-build", ...build } as const;
    try {
      const weights = await weightsOn(
        localTarget,
        target,
        options.model ?? defaultModel(build.emulated),
        options,
      );
      await linkWeights(target, build.buildFolder, weights);
      return { ...header, weights: weights.name, warnings: [] };
    } catch (error) {
      if (!(error instanceof LlamatachError && error.code.startsWith("hub-"))) throw error;
      const message = `The weights could not be fetched. ${error.message} ${error.fix}`;
      return { ...header, weights: null, warnings: [{ id: error.code, message }] };
    }
  });
}

/** Tests each kernel, and then holds its logits against the scalar variant's. Unasked, it downloads nothing. */
export async function labCheck(
  names: readonly string[] = [],
  options: LabOptions = {},
): Promise<LabCheck> {
  return onTarget(options, (target, watched) => checkOn(target, names, watched));
}

async function checkOn(
  target: Target,
  names: readonly string[],
  options: LabOptions,
): Promise<LabCheck> {
  const trained = !isEmulated(target, options) && (await hasDefaultWeights(localTarget));
  const model = options.model ?? defaultModel(!trained);
  return withSession(
    target,
    names,
    { ...options, model },
    async ({ build, chosen, rig, setting }) => {
      const checker = new Checker(rig, build);
      const variants: Verdict[] = [];
      for (const variant of chosen) {
        const checked = await checker.check(variant);
        variants.push(verdictOf(variant, "fault" in checked ? checked.fault : null));
      }
      return { format: FORMAT, kind: "lab-check", ...setting, variants };
    },
  );
}
