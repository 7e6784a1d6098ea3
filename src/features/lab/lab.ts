/** `lab init`, `lab build` and `lab check`. */
import { LlamatachError } from "../../system/errors.ts";
import { Checker, verdictOf } from "./check/check.ts";
import { initLab, labFolder } from "./sources/folder.ts";
import type { Verdict } from "./kind.ts";
import { defaultModel, hasDefaultWeights, linkWeights, weightsOn } from "./weights/weights.ts";
import type { LabBuild, LabCheck, LabInit } from "./results.ts";
import { FORMAT } from "../../runs/run.ts";
import type { LabBuildOptions, LabOptions } from "./options.ts";
import { isEmulated, withBuild, withSession } from "./session.ts";
import { onTarget } from "../../system/target/on-target.ts";

/** Writes the sources that the folder lacks, and changes none that it has. */
export async function labInit(folder?: string): Promise<LabInit> {
  const initialised = await initLab(await labFolder(folder));
  return { format: FORMAT, kind: "lab-init", ...initialised };
}

/** Builds the variants named, or all, and gives them weights, so that each runs by itself. */
export function labBuild(
  names: readonly string[] = [],
  given: LabBuildOptions = {},
): Promise<LabBuild> {
  return onTarget(given, (target, options) =>
    withBuild(target, names, [], options, async (build) => {
      const header = { format: FORMAT, kind: "lab-build", ...build } as const;
      const { model = defaultModel(build.emulated) } = options;
      try {
        const weights = await weightsOn(target, model, options);
        await linkWeights(target, build.buildFolder, weights);
        return { ...header, weights: weights.name, warnings: [] };
      } catch (error) {
        if (!(error instanceof LlamatachError && error.code.startsWith("hub-"))) throw error;
        const message = `The weights could not be fetched. ${error.message} ${error.fix}`;
        return { ...header, weights: null, warnings: [{ id: error.code, message }] };
      }
    }),
  );
}

/** Tests each kernel, and then compares its logits with the scalar variant's. It downloads only a model that is named. */
export function labCheck(names: readonly string[] = [], given: LabOptions = {}): Promise<LabCheck> {
  return onTarget(given, async (target, options) => {
    const trained = !isEmulated(target, options) && (await hasDefaultWeights());
    const model = options.model ?? defaultModel(!trained);
    return withSession(target, names, { ...options, model }, async (session) => {
      const checker = new Checker(session.context, session.variants);
      const variants: Verdict[] = [];
      for (const variant of session.chosen) {
        const checked = await checker.check(variant);
        variants.push(verdictOf(variant, "fault" in checked ? checked.fault : null));
      }
      return { format: FORMAT, kind: "lab-check", ...session.setting, variants };
    });
  });
}
