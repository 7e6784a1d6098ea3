/** The choice and its grounds, in sentences. */
import { kldText } from "../../../measure/quality/divergence.ts";
import { type Block, lead, note, paragraph } from "../../../report/document/document.ts";
import { ratioInterval, speed, times } from "../../../report/wording.ts";
import { percent, someOf, wholePercent } from "../../../system/wording.ts";
import { isWithinLoss, LEAST_LEAD } from "../choice.ts";
import { bitsPerWeight } from "../groups.ts";
import { candidateNamed, type PickCandidate, type PickRun } from "../kind.ts";
import { isReference, lossText, placementNote, shortNames } from "./wording.ts";

/** Below this, a file is quantised. */
const HALF_PRECISION_BITS = 15;

export function choiceBlocks(run: PickRun): (Block | null)[] {
  const chosen = candidateNamed(run, run.choice);
  if (!chosen) return [lead(noChoice(run))];
  const grounds = [ruleSentence(chosen, run), gainSentence(chosen, run), ...doubts(chosen, run)];
  return [
    lead(`Use ${chosen.name}`, "good"),
    { type: "text", text: grounds.filter(Boolean).join(" "), attached: true },
  ];
}

function allowed(maxKld: number | null): string {
  return `the allowed loss of quality (${maxKld})`;
}

function noChoice({ candidates, goal: { maxKld, minSpeed }, workload }: PickRun): string {
  if (candidates.some(({ forecast }) => forecast))
    return "Fit and speed are forecasts, marked ~. Loss is unknown until the files are measured.";
  if (candidates.every(({ tg }) => tg === null))
    return `No file runs at a context of ${workload.ctx}.`;
  const limits = [
    minSpeed !== null && `generates ${minSpeed} tokens a second`,
    maxKld !== null && `stays within ${allowed(maxKld)}`,
  ];
  return `No file ${limits.filter(Boolean).join(" and ")}.`;
}

function ruleSentence(chosen: PickCandidate, run: PickRun): string {
  const { maxKld, minSpeed } = run.goal;
  if (run.candidates.filter(({ timed }) => timed).length === 1)
    return "It is the only one that runs.";
  if (run.groups.length > 1 && !run.groups[0]?.reference?.named)
    return "No model's best file is clearly faster, which says nothing of how well each answers.";
  if (minSpeed !== null)
    return `It is the closest to the reference that generates ${minSpeed} tokens a second.`;
  const rivals = run.candidates.filter(
    (one) =>
      one !== chosen && one.group === chosen.group && one.speed && isWithinLoss(one, run.goal),
  );
  if (rivals.length === 0) return `No other file stays within ${allowed(maxKld)}.`;
  const tied = rivals.filter(({ speed: own }) => (own?.high ?? Infinity) > 1);
  if (tied.length === 0) return `It is the fastest within ${allowed(maxKld)}.`;
  const names = someOf(tied.map(({ name }) => shortNames(run)(name)));
  return `Within ${allowed(maxKld)}, no file is proven ${wholePercent(LEAST_LEAD - 1)} faster, and its loss and size break the tie with ${names}.`;
}

function gainSentence(chosen: PickCandidate, run: PickRun): string | null {
  const { kld, agreement } = chosen;
  if (!kld || agreement === null || isReference(chosen, run)) return null;
  const loss = `has a loss of ${lossText(chosen, run)}: both favour the same next token ${percent(agreement)} of the time.`;
  const theirs = run.candidates.find(
    (one) => one.group === chosen.group && isReference(one, run),
  )?.speed;
  if (!theirs?.low || !theirs.high) return `It ${loss}`;
  const gain = { ...theirs, ratio: 1 / theirs.ratio, low: 1 / theirs.high, high: 1 / theirs.low };
  return `It is ${times(gain.ratio)} as fast as the reference (${ratioInterval(gain)}), and ${loss}`;
}

/** Where a limit lies inside an interval, another run may choose otherwise. */
function doubts(chosen: PickCandidate, run: PickRun): string[] {
  const { maxKld, minSpeed } = run.goal;
  return run.candidates.flatMap((one) => {
    const { kld, timed, speed: own } = one;
    const name = shortNames(run)(one.name);
    const closer = (kld?.mean ?? Infinity) < (chosen.kld?.mean ?? 0);
    if (one !== chosen && !(minSpeed === null ? (own?.ratio ?? 0) >= LEAST_LEAD : closer))
      return [];
    if (kld && maxKld !== null && kld.low <= maxKld && !isWithinLoss(one, run.goal))
      return `The loss of ${name}, ${kldText(kld.low)} to ${kldText(kld.high)}, is not shown to be within the limit.`;
    const { low, high } = timed?.tg ?? {};
    if (low && high && minSpeed !== null && low < minSpeed && minSpeed < high)
      return `The speed of ${name}, ${speed(low)} to ${speed(high)}, may lie on either side of the limit.`;
    return [];
  });
}

/** What loss is measured against, and why some files have no figure. */
export function groundBlocks(run: PickRun): (Block | null)[] {
  const short = shortNames(run);
  const firstOf = (group: number): string =>
    short(
      run.groups[group]?.reference?.name ??
        run.candidates.find((one) => one.group === group)?.name ??
        "",
    );
  const differences = run.groups.flatMap(({ difference }, group) =>
    difference ? `${firstOf(group)} has ${difference}` : [],
  );
  const problems = run.candidates.flatMap(({ name, problem }) =>
    problem ? paragraph(`${short(name)}: ${problem.message}`) : [],
  );
  const blocks = [
    note(
      run.base !== null &&
        !run.hub &&
        [
          `Speed is that of whole requests, where ${short(run.base)} is 1.`,
          ...referenceSentences(run),
        ].join(" "),
    ),
    note(placementNote(run)),
    paragraph(
      differences.length > 0 &&
        `These are different models: beside ${firstOf(0)}, ${differences.join("; ")}. Loss is a distance from one model's own weights, so they are compared on speed and memory only.`,
    ),
    ...problems,
  ];
  return blocks.flatMap((block) => (block ? { ...block, attached: true } : []));
}

function referenceSentences(run: PickRun): string[] {
  const short = shortNames(run);
  const references = run.groups.flatMap(({ reference }, group) =>
    reference ? { ...reference, group } : [],
  );
  if (references.length === 0) return [];
  const described = references.map(({ name, named, group }) => {
    const isFirst = run.candidates.find((one) => one.group === group)?.name === name;
    const why = named ? "as you named" : `the most precise ${isFirst ? "given" : "that runs"}`;
    return `${short(name)} (${why})`;
  });
  const quantised = references.some(({ model }) => bitsPerWeight(model) < HALF_PRECISION_BITS);
  return [
    `Loss is how far a file's predictions stray from those of ${described.join(", or ")}, as mean KL divergence: 0 is not at all, and 0.05 is usual for a 4-bit file of a large model. Small models lose more.`,
    ...(run.candidates.some(({ divergence }) => divergence?.lowerBound)
      ? ["Only the likeliest tokens were seen, so ≥ marks a lower bound."]
      : []),
    ...(quantised
      ? [
          "That reference is itself quantised. For the loss from the original model, give `pick --reference` an F16 or BF16 file.",
        ]
      : []),
  ];
}
