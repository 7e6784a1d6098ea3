/** What a stored comparison of the lab shows of one variant: the user's, or else the fastest. */
import { counted } from "../../../system/wording.ts";
import type { Skipped } from "../kind.ts";
import { USER } from "../../lab/index.ts";
import { type LabRun, fastestFirst } from "../../lab/kind.ts";
import { type Examination, noProfile } from "./examination.ts";
import { wasBusy } from "../../../hardware/load.ts";

export function examineLab(run: LabRun): Examination {
  const { id, hardware, threads, weights, variants, warnings } = run;
  const timed = fastestFirst(run);
  const variant = timed.find(({ name }) => name === USER) ?? timed[0];
  const skipped = variants.flatMap(({ name, fault }): Skipped | [] => {
    const reason = `${name}, which failed its check (${fault?.kind}). \`llamatach lab check\` says how.`;
    return fault ? { id: "variant", reason } : [];
  });
  const fix = "Put a program of the lab after --.";
  skipped.push(
    run.emulated
      ? { id: "profile", reason: "Every rule, since a run in qemu has no times." }
      : noProfile({ message: "This run has only mixes.", fix }),
  );
  const busyCpus = wasBusy(warnings) ? true : undefined;
  const on = `on ${counted(threads, "thread")}`;
  const [mix, limit] = [variant?.mix ?? undefined, variant?.roofline ?? undefined];
  // More threads may read faster, so the limit says whose it is.
  const ceilings = limit?.ceilings.map((one) => ({ ...one, place: `${one.place} ${on}` })) ?? [];
  const roofline = limit && { ...limit, ceilings };
  return {
    examined: "run",
    run: id,
    subject: variant ? `${variant.name} with ${weights} ${on}` : run.subject,
    engines: [],
    evidence: [{ hardware, threads, busyCpus, mix, roofline }],
    skipped,
    warnings: [],
  };
}
