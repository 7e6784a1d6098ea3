/** Where the time of a watch went, and what each cause of a miss cost. */
import { sum } from "simple-statistics";
import type { WatchedRequest } from "../../../measure/load/watched.ts";
import { groupBy } from "../../../system/group-by.ts";
import { formatDuration } from "../../../system/units.ts";
import { counted, grouped } from "../../../system/wording.ts";
import type { WatchRun } from "../kind.ts";
import { type Advice, adviceFor, placeText } from "./causes.ts";

/** In the order in which a request passes through them. */
export const PHASES = ["queue", "reread", "prompt", "generation", "unknown"] as const;
export type Phase = (typeof PHASES)[number];

export interface Fix extends Advice {
  cause: string;
  misses: number;
  rereadTokens: number;
  /** An estimate. `null` where no time of the server's is known. */
  savedSeconds: number | null;
  evidence: string;
}

export interface WatchSummary {
  conversations: number;
  /** Summed over the requests, so those that overlap each count. */
  seconds: Record<Phase, number>;
  totalSeconds: number;
  /** Of the waits, those of requests that came while another was under way. */
  queuedSeconds: number;
  /** Of the prompt tokens of the requests that say; `null` if none does. */
  cachedShare: number | null;
  /** The most costly first. */
  fixes: Fix[];
}

export function summariseWatch({ requests, server }: WatchRun): WatchSummary {
  const seconds = phasesOver(requests);
  const missed = requests.filter(({ cause }) => cause !== null);
  const groups = groupBy(missed, ({ cause, byClient }) => `${cause} ${byClient}`);
  const counts = { cached: 0, all: 0 };
  for (const { cachedTokens, promptTokens } of requests) {
    counts.cached += cachedTokens ?? 0;
    counts.all += cachedTokens === null ? 0 : (promptTokens ?? 0);
  }
  const fixes = [...groups.values()].map((misses) => fixOf(misses, server));
  return {
    conversations: new Set(requests.flatMap(({ conversation }) => conversation ?? [])).size,
    seconds,
    totalSeconds: sum(Object.values(seconds)),
    queuedSeconds: queuedIn(requests),
    cachedShare: counts.all > 0 ? counts.cached / counts.all : null,
    fixes: fixes.sort(
      (a, b) => (b.savedSeconds ?? 0) - (a.savedSeconds ?? 0) || b.rereadTokens - a.rereadTokens,
    ),
  };
}

export function phasesOver(requests: readonly WatchedRequest[]): Record<Phase, number> {
  const all = { queue: 0, reread: 0, prompt: 0, generation: 0, unknown: 0 };
  for (const {
    seconds,
    waitSeconds,
    promptSeconds,
    generationSeconds,
    rereadSeconds,
  } of requests) {
    const reread = rereadSeconds ?? 0;
    const prompt = Math.max(0, (promptSeconds ?? 0) - reread);
    all.queue += waitSeconds ?? 0;
    all.reread += reread;
    all.prompt += prompt;
    all.generation += generationSeconds ?? 0;
    if (promptSeconds === null) all.unknown += Math.max(0, seconds - reread);
  }
  return all;
}

function queuedIn(requests: readonly WatchedRequest[]): number {
  let [queued, busyUntil] = [0, 0];
  for (const one of requests.toSorted((a, b) => a.startSeconds - b.startSeconds)) {
    if (one.startSeconds < busyUntil) queued += one.waitSeconds ?? 0;
    busyUntil = Math.max(busyUntil, one.startSeconds + one.seconds);
  }
  return queued;
}

/** What a hit would have saved, with the load that a reloaded model needed. */
export function costOf({ rereadSeconds, loadSeconds = 0 }: WatchedRequest): number | null {
  return typeof rereadSeconds === "number" ? rereadSeconds + loadSeconds : null;
}

function fixOf(misses: readonly WatchedRequest[], server: WatchRun["server"]): Fix {
  const worst = misses.reduce((a, b) => ((b.rereadTokens ?? 0) > (a.rereadTokens ?? 0) ? b : a));
  const rereadTokens = sum(misses.map((one) => one.rereadTokens ?? 0));
  const costs = misses.flatMap((one) => costOf(one) ?? []);
  const savedSeconds = costs.length > 0 ? sum(costs) : null;
  const about = costs.length < misses.length ? "at least" : "about";
  const took = savedSeconds === null ? "" : `, which cost ${about} ${formatDuration(savedSeconds)}`;
  const place = worst.where
    ? ` The miss with the most tokens came from a change in ${placeText(worst.where)}.`
    : "";
  return {
    cause: worst.cause ?? "",
    ...adviceFor(worst, server),
    misses: misses.length,
    rereadTokens,
    savedSeconds,
    evidence: `${counted(misses.length, "request")} read ${grouped(rereadTokens)} tokens again${took}.${place}`,
  };
}
