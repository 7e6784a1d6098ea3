// How often the gate trips with no cause, and catches a slowdown, on resampled real processes.
// See docs/statistics.md. The argument may be any run of `bench MODEL --runs 30 --save-baseline NAME`.
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { findNamed } from "../src/runs/gate/options.ts";
import { type RunFigures, pairBetween, pairWithin, judge } from "../src/runs/gate/judge.ts";
import type { Judgement } from "../src/runs/gate/judgement.ts";
import type { Subject } from "../src/runs/gate/subjects.ts";
import type { Figure } from "../src/measure/stats/figure.ts";
import { DEFAULT_THRESHOLD } from "../src/measure/stats/gate.ts";
import { seededRandom } from "../src/system/random.ts";
import { summarise } from "../src/measure/stats/summary.ts";
import { percent, Targets } from "./simulator/targets.ts";
import { KINDS } from "../src/features/runs/kind.ts";

const RESAMPLINGS = 1000;
const SLOWDOWN = 1.1;
const RULES = { threshold: DEFAULT_THRESHOLD, strict: false };

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: "string", default: "60" },
    seed: { type: "string", default: "1" },
  },
});
const runs = Number(flags.runs);
const random = seededRandom(Number(flags.seed));
const recording = await findNamed(
  positionals[0] ?? fileURLToPath(new URL("replays/gate.json", import.meta.url)),
  KINDS,
);
const subject = recording.subjects[0] as Subject;
const rounds = subject.figures[0]?.samples.length ?? 0;
if (recording.reference[0]?.samples.length !== rounds) {
  throw new Error("The recording needs one reference sample for each round: 6 to 30 --runs.");
}

/** Whole rounds, drawn with replacement. Each factor multiplies a time. */
function draw(engine: (name: string) => number = () => 1, machine: number = 1): RunFigures {
  const picks = Array.from({ length: runs }, () => Math.floor(random() * rounds));
  const drawn = (figure: Figure, factor: number): Figure => {
    const samples = picks.map((round) => (figure.samples[round] ?? NaN) / factor);
    return { ...figure, ...summarise(samples, true) };
  };
  const figures = subject.figures.map((figure) => drawn(figure, machine * engine(figure.name)));
  const reference = recording.reference.map((figure) => drawn(figure, machine));
  return { subjects: [{ ...subject, figures }], reference };
}

function share(happens: () => boolean): number {
  return Array.from({ length: RESAMPLINGS }, happens).filter(Boolean).length / RESAMPLINGS;
}

const againstBaseline = (now: RunFigures): Judgement => judge([pairBetween(draw(), now)], RULES);
const interleaved = (now: RunFigures): Judgement =>
  judge([pairWithin([...draw().subjects, ...now.subjects])], RULES);
const trips = ({ gate }: Judgement): boolean => gate?.passed === false;

const targets = new Targets();
console.log(`${RESAMPLINGS} resamplings of ${rounds} processes, at --runs ${runs}`);
for (const { name, median, variance } of [...subject.figures, ...recording.reference]) {
  targets.note(`deviation of ${name}`, percent(Math.sqrt(variance ?? NaN) / median));
}
for (const [title, gate] of [
  ["Interleaved", interleaved],
  ["Against a baseline", againstBaseline],
] as const) {
  console.log(title);
  targets.atMost(
    "false trips",
    share(() => trips(gate(draw()))),
    0.05,
    percent,
  );
  targets.atLeast(
    "10% slowdowns caught",
    share(() => trips(gate(draw(() => SLOWDOWN)))),
    0.85,
    percent,
  );
  for (const { name } of subject.figures) {
    const only = (figure: string): number => (figure === name ? SLOWDOWN : 1);
    targets.note(`  in ${name} alone`, percent(share(() => trips(gate(draw(only))))));
  }
}
console.log("With the engine unchanged, and the whole machine slower by");
for (const factor of [1, 1.05, 1.1, 1.2, 1.5]) {
  const judged = Array.from({ length: RESAMPLINGS }, () =>
    againstBaseline(draw(undefined, factor)),
  );
  const moved = judged.filter(({ drift }) => drift.some((figure) => figure.moved)).length;
  const tripped = judged.filter(trips).length;
  const text = `${percent(moved / RESAMPLINGS)} called moved, ${percent(tripped / RESAMPLINGS)} tripped`;
  targets.note(percent(factor - 1), text);
}
process.exitCode = targets.missed ? 1 : 0;
