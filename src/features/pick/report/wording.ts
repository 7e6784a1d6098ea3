/** What the tables, the chart and the sentences call things. */
import { kldText } from "../../../measure/quality/divergence.ts";
import { fileStem } from "../../../model/shard-names.ts";
import type { Tone } from "../../../report/document/document.ts";
import { isWithinLoss } from "../choice.ts";
import type { PickCandidate, PickRun } from "../kind.ts";

/** Gives each name without the whole words that all of them begin with, as `Q4_K_M`. */
export function shortNames({ candidates }: PickRun): (name: string | null) => string {
  const stem = (name: string): string => fileStem(name).replace(/\.gguf(?= \(\d+\)$)/i, "");
  const stems = candidates.map(({ name }) => stem(name));
  const shared = [...(stems[0] ?? "").matchAll(/[-:](?=.)|\.(?=\D)/g)]
    .map(({ index, input }) => input.slice(0, index + 1))
    .findLast((start) => stems.every((one) => one.startsWith(start) && one !== start));
  return (name) => {
    const own = stem(name ?? "");
    return shared && own.startsWith(shared) ? own.slice(shared.length) : own;
  };
}

export function isReference({ name, group }: PickCandidate, { groups }: PickRun): boolean {
  return groups[group]?.reference?.name === name;
}

export function lossText(one: PickCandidate, run: PickRun): string {
  if (isReference(one, run)) return "reference";
  if (!one.kld) return one.forecast ? "unknown" : "-";
  return (one.divergence?.lowerBound ? "≥" : "") + kldText(one.kld.mean);
}

export function placementText({ fits, settings, model }: PickCandidate, run: PickRun): string {
  if (fits === false) return "does not fit";
  if (!settings) return "fails";
  const { ngl, ncmoe, ncffn, overrides, cpuOnly, drafting } = settings;
  const layers = model.layers + 1;
  const onCpu = cpuOnly || ngl === 0 || run.engines[0]?.devices?.length === 0;
  const part =
    (ncmoe && `ncmoe ${ncmoe}`) || (ncffn && `ncffn ${ncffn}`) || (overrides && "in part");
  const gpu = ngl < layers ? `GPU ${ngl}/${layers}` : part ? `GPU, ${part}` : "GPU";
  return (onCpu ? "CPU" : gpu) + (drafting?.length ? ", drafting" : "");
}

const SHORTHAND: readonly [RegExp, string][] = [
  [/GPU (\d+)\/(\d+)/, '"$&" has $1 of $2 layers on the GPU.'],
  [/ncmoe (\d+)/, '"$&" keeps the experts of $1 layers on the CPU.'],
  [/ncffn (\d+)/, '"$&" keeps the feed-forward blocks of $1 layers on the CPU.'],
  [/drafting/, '"$&" was timed with speculative decoding, which seemed to make it faster.'],
];

/** Explains the first use of each shorthand in those texts. */
export function placementNote(run: PickRun): string {
  const shown = run.candidates.map((one) => placementText(one, run)).join("\n");
  return SHORTHAND.flatMap(
    ([pattern, meaning]) =>
      pattern.exec(shown)?.[0].replace(pattern, `A file marked ${meaning}`) ?? [],
  ).join(" ");
}

/** Why it is, or is not, the choice. */
export function verdictOf(one: PickCandidate, run: PickRun): { text: string; tone: Tone } {
  const { choice, goal } = run;
  if (one.name === choice) return { text: "choice", tone: "good" };
  if (run.hub?.offered.some(({ name }) => name === one.name))
    return { text: "worth measuring", tone: "accent" };
  if (one.beatenBy) return { text: `beaten by ${shortNames(run)(one.beatenBy)}`, tone: "plain" };
  if (one.tg === null) return { text: one.settings && !one.forecast ? "fails" : "", tone: "plain" };
  if (one.kld && !isWithinLoss(one, goal))
    return {
      text: one.kld.low > (goal.maxKld ?? 0) ? "loses too much" : "loss unclear",
      tone: "plain",
    };
  if (one.tg < (goal.minSpeed ?? 0)) return { text: "too slow", tone: "plain" };
  return { text: "", tone: "accent" };
}
