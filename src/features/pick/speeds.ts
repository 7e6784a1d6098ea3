/** Times the files against each other, in rounds that give each the same prompts. */
import { median, sum } from "simple-statistics";
import type { Workload } from "../../engines/engine.ts";
import { loadedMemory } from "../../engines/load-report.ts";
import { requestTime } from "../../measure/objective.ts";
import { workloadSeconds } from "../../measure/pace.ts";
import { checkpointOf, runRounds } from "../../measure/rounds.ts";
import { comparePairs } from "../../measure/stats/comparison.ts";
import { geometricMean } from "../../measure/stats/estimate.ts";
import { summarise } from "../../measure/stats/summary.ts";
import { fitToSpeed } from "../../measure/text/choose.ts";
import type { Texts } from "../../measure/text/prompt.ts";
import { atEqualCounts } from "../../measure/text/timed-requests.ts";
import { samplesOfRuns } from "../../measure/timer.ts";
import { timingInstrument } from "../../measure/instrument.ts";
import type { Warning } from "../../system/events.ts";
import { formatDuration } from "../../system/units.ts";
import type { CompareSpeeds } from "./choice.ts";
import { type Entry, noteFailure } from "./entry.ts";
import type { PickCandidate } from "./kind.ts";

/** What a process may spend on `mixed`, unless loading takes longer. Half of `tune`'s, as files differ by more than flags do. */
const MIXED_SECONDS = 6;
/** Every file runs in `all` rounds. Those that could still change the choice go on, `step` at a time. */
const WHOLE_ROUNDS = { all: 3, step: 1, most: 7 } as const;

export interface Schedule {
  workload: Workload;
  texts: Texts | null;
  rounds: Record<keyof typeof WHOLE_ROUNDS, number>;
  /** Even the shortest `mixed` is too slow, so a round is one of its requests, and each kind has its turn. */
  split: boolean;
  warning?: Warning | undefined;
}

/** Shortens `mixed` alike for all, to suit the middle file's speed. */
export function scheduleOf(
  entries: readonly Entry[],
  asked: Workload,
  texts: Texts | null,
): Schedule {
  const whole = { workload: asked, texts, rounds: WHOLE_ROUNDS, split: false };
  if (texts?.id.name !== "mixed" || entries.length === 0) return whole;
  const middle = (of: (entry: Entry) => number): number => median(entries.map(of));
  const pace = {
    pp: middle(({ candidate }) => candidate.pace.pp),
    tg: middle(({ candidate }) => candidate.pace.tg),
  };
  const load = middle(({ search, candidate }) =>
    search.context.runner.costs.loadSeconds(candidate),
  );
  const seconds = Math.max(MIXED_SECONDS, load);
  const { workload = asked, warning } = fitToSpeed(texts, asked, pace, seconds) ?? {};
  if (workloadSeconds(workload, pace) <= seconds) return { ...whole, workload, warning };
  const kinds = texts.rounds[0]?.length ?? 1;
  return {
    workload: { ...workload, text: workload.text && { ...workload.text, requests: 1 } },
    texts: { ...texts, rounds: texts.rounds.flat().map((prompt) => [prompt]) },
    rounds: { all: kinds, step: kinds, most: 2 * kinds },
    split: true,
    warning,
  };
}

export interface RoundsPlan extends Schedule {
  /** Those that are worth another round. */
  open: () => readonly PickCandidate[];
  say: (message: string) => void;
}

/** Keeps each entry's record up to date. A file that fails is left out from then on. */
export async function timeInRounds(entries: readonly Entry[], plan: RoundsPlan): Promise<void> {
  const { workload, rounds, say } = plan;
  const seconds = new Map(
    entries.map((entry) => [
      entry,
      entry.search.context.runner.costs.runSeconds([{ candidate: entry.candidate, workload }]),
    ]),
  );
  let active = [...entries];
  await runRounds({
    arms: entries,
    rounds: rounds.most,
    isActive: (entry) => active.includes(entry),
    checkpoint: checkpointOf(entries, ["runs"]),
    async measure({ index, order }) {
      for (const [at, entry] of order.entries()) {
        const left = sum([...seconds.values()]) * (rounds.all - index - at / order.length);
        const round =
          index < rounds.all
            ? `Round ${index + 1} of ${rounds.all}, about ${formatDuration(Math.max(10, left))} left`
            : `Round ${index + 1} of at most ${rounds.most}, since it is close`;
        say(`${round}: timing ${entry.file.name}`);
        const startedMs = performance.now();
        const run = await entry.search.time(entry.candidate, workload, index);
        seconds.set(entry, (performance.now() - startedMs) / 1000);
        if (!("failure" in run)) entry.runs[index] = run;
        else {
          noteFailure(entry.record, run.failure);
          active = active.filter((other) => other !== entry);
        }
      }
    },
    after(done) {
      for (const entry of active) noteSpeeds(entry);
      const open = done >= rounds.all && done % rounds.step === 0 ? plan.open() : null;
      if (open) active = entries.filter(({ record }) => open.includes(record));
      return Promise.resolve();
    },
  });
}

function noteSpeeds({ record, candidate: { engine, model, settings }, runs }: Entry): void {
  const done = runs.filter((run) => run !== undefined);
  const samples = samplesOfRuns(done);
  const [pp, tg] = [summarise(samples.pp, true), summarise(samples.tg, true)];
  const timed = { measuredBy: timingInstrument(engine, settings), pp, tg };
  const report = done.find((run) => run.report)?.report;
  Object.assign(record, {
    settings,
    pp: geometricMean(samples.pp),
    tg: geometricMean(samples.tg),
    timed,
  });
  if (report) record.memory = loadedMemory(report, model);
}

/** Over the rounds that both ran in, with each reply counted as long as the shorter of the two. */
export function pairedSpeeds(entries: readonly Entry[], workload: Workload): CompareSpeeds {
  const objective = requestTime(workload);
  const runsOf = (record: PickCandidate): Entry["runs"] =>
    entries.find((entry) => entry.record === record)?.runs ?? [];
  return (base, other) => {
    const pairs = runsOf(base).flatMap((run, round) => {
      const rival = runsOf(other)[round];
      return run && rival ? [atEqualCounts([run, rival]).map((one) => objective.cost(one))] : [];
    });
    const side = (at: number): number[] => pairs.map((pair) => pair[at] ?? NaN);
    return comparePairs(side(0), side(1));
  };
}
