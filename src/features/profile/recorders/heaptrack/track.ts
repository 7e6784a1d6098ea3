/** Allocations, from a run of their own, since tracking them slows a program. */
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Observed } from "../../../../system/events.ts";
import { type Engine, type Failure, failure } from "../../../../engines/engine.ts";
import { bundledLibrary } from "../../../../engines/all.ts";
import { type PhasedRequest, type PhaseWatcher, runInPhases } from "../../../../measure/phased.ts";
import type { Model } from "../../../../model/model.ts";
import type { Command, Exit, Target } from "../../../../system/target/target.ts";
import type { HeapReport } from "../../data/heap-report.ts";
import { HeapLog, type Heaptrack } from "./log.ts";
import { PausedProgram } from "../paused-program.ts";
import type { GenerationHeap } from "../recording.ts";
import { type Supervision, supervise } from "../supervise.ts";
import { withScratch } from "../../../../system/target/scratch.ts";

/** heaptrack writes 4 KiB at a time, which its timer's lines alone fill in about three seconds. */
const FLUSH = { pollMs: 20, mostMs: 15_000 } as const;
const BENCH_EXIT_MS = 60_000;

export interface ModelHeap {
  heap: HeapReport | null;
  generationHeap: GenerationHeap | null;
}

/** `heap` is `null` for a static program, which no library can be loaded into. */
export function trackCommand(
  target: Target,
  heaptrack: Heaptrack,
  command: Command,
  options: Supervision,
): Promise<{ heap: HeapReport | null; exit: Exit; stopped: boolean }> {
  return withLog(target, heaptrack, async (log) => {
    const program = new PausedProgram(
      target,
      log.tracking({ ...command, startsGroups: true }),
      null,
    );
    const started = program.pid.then(() => program.start());
    const { exit, stopped } = await supervise(program, started, options);
    return { heap: await log.report(0, await log.sizeBytes(), options), exit, stopped };
  });
}

export async function trackModel(
  target: Target,
  heaptrack: Heaptrack,
  { engine, model, request }: { engine: Engine; model: Model; request: PhasedRequest },
  observed: Observed,
): Promise<ModelHeap | { failure: Failure }> {
  const { signal } = observed;
  const pauses = engine.serving !== null;
  const { id, server } = engine.facts;
  if (!bundledLibrary(engine.facts) && (await target.read(server ?? id, 0, 2)).toString() === "#!")
    return failure(
      "engine",
      `${server ?? id} is a script, and heaptrack follows only the first program.`,
    );
  const track = (genTokens: number): Promise<ModelHeap | { failure: Failure }> =>
    withLog(target, heaptrack, async (log) => {
      let exited: Promise<unknown> = Promise.resolve();
      const spawn: Target["spawn"] = (command) => {
        const child = target.spawn(log.tracking(command));
        exited = child.exited;
        return child;
      };
      const marks: (number | null)[] = [];
      const mark = async (phase: string): Promise<void> => {
        if (phase !== "generation") return;
        if (pauses) marks.push(await flushedBytes(log, signal));
        // llama-bench writes the rest of its log as it ends.
        else await Promise.race([exited, sleep(BENCH_EXIT_MS, null, { ref: false, signal })]);
      };
      const watcher: PhaseWatcher = { spawn, before: mark, after: mark };
      const asked = { ...request, genTokens };
      const result = await runInPhases({ target, engine, model, request: asked, watcher, signal });
      if ("failure" in result) return result;
      const [from, to = await log.sizeBytes()] = marks;
      if (from === null || to === null) return failure("engine", "It did not follow the engine.");
      const whole = await log.report(0, to, observed);
      const part = from === undefined ? null : await log.report(from, to, observed);
      // What an engine holds as it waits for the next request is no leak.
      return {
        heap: whole && { ...whole, leakedBytes: pauses ? null : whole.leakedBytes },
        generationHeap: part && {
          allocationsPerToken: part.allocations / result.genTokens,
          report: { ...part, leakedBytes: null },
        },
      };
    });

  const { genTokens } = request;
  const tracked = await track(genTokens);
  if (pauses || "failure" in tracked || !tracked.heap) return tracked;
  // llama-bench cannot be paused, but it does the same each time: so take two runs' difference.
  const other = genTokens > 1 ? 1 : 2;
  const second = await track(other);
  if ("failure" in second) return second;
  const more = tracked.heap.allocations - (second.heap?.allocations ?? NaN);
  const repeats = engine.probing?.warmsUpInFull ? 2 : 1;
  const allocationsPerToken = Math.max(0, more / (repeats * (genTokens - other)));
  const known = Number.isFinite(allocationsPerToken);
  return { ...tracked, generationHeap: known ? { allocationsPerToken, report: null } : null };
}

/** The log's size once it holds all that an idle program has done. `null` if nothing writes it. */
async function flushedBytes(log: HeapLog, signal: AbortSignal | undefined): Promise<number | null> {
  const before = await log.sizeBytes();
  for (let ms = 0; before > 0 && ms < FLUSH.mostMs; ms += FLUSH.pollMs) {
    await sleep(FLUSH.pollMs, null, { signal });
    const now = await log.sizeBytes();
    if (now > before) return now;
  }
  return null;
}

function withLog<T>(
  target: Target,
  heaptrack: Heaptrack,
  work: (log: HeapLog) => Promise<T>,
): Promise<T> {
  return withScratch(target, (folder) =>
    work(new HeapLog(target, heaptrack, join(folder, "heap"))),
  );
}
