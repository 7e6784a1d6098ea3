/** One shape for timed speeds, whether llamatach or another tool measured them. */
import type { Warning } from "../core/events.ts";
import type { Workload } from "../engines/engine.ts";
import type { Settings } from "../engines/settings.ts";
import type { Summary } from "../stats/summary.ts";
import type { BenchResult, FORMAT, Result, Run, RunHeader } from "./run.ts";

/** One engine with one setting, on one model and machine. What its source left out is `null`. */
export interface Measurement {
  machine: {
    cpu: string | null;
    threads: number | null;
    memoryBytes: number | null;
    gpus: { name: string; memoryBytes: number | null; driver: string | null }[];
  };
  model: { name: string; quant: string | null; sizeBytes: number | null; sha256: string | null };
  engine: { kind: string; version: string | null; commit: string | null };
  /** The program whose clock gave the speeds. */
  measuredBy: string;
  settings: Partial<Settings>;
  /** The lengths that were timed. */
  workload: Omit<Workload, "ctx">;
  /** `low` and `high` are set only where each sample came from a process of its own. */
  pp: Summary | null;
  tg: Summary | null;
}

/** Another tool's file, read. It is never stored. */
export interface ImportedRun {
  format: typeof FORMAT;
  kind: "imported";
  /** From the file's content. */
  id: string;
  createdAt: string | null;
  source: "llama-dyno" | "llama-bench";
  measurements: Measurement[];
  warnings: Warning[];
}

export type AnyRun = Run | ImportedRun;

/** For a tune, the winner's confirming runs first, then its pp512 and tg128 if those differ. */
export function measurementsOf(run: AnyRun): Measurement[] {
  if (run.kind === "imported") return run.measurements;
  if (run.kind === "bench") {
    const timed = run.results.filter(({ pp, tg }) => pp ?? tg);
    return timed.map((result) => measurement(run, result, run.workload));
  }
  if (run.kind !== "tune" || run.status !== "done") return [];
  const { winner, standard } = run;
  const confirmed = measurement(run, winner, winner.timed);
  if (!standard || sameWorkload(standard.workload, winner.timed)) return [confirmed];
  return [confirmed, measurement(run, standard, standard.workload)];
}

export function sameWorkload(a: Measurement["workload"], b: Measurement["workload"]): boolean {
  return a.promptTokens === b.promptTokens && a.genTokens === b.genTokens && a.depth === b.depth;
}

function measurement(
  { hardware, model, engines }: RunHeader,
  { engine, measuredBy, settings, pp, tg }: Result | BenchResult,
  { promptTokens, genTokens, depth }: Workload,
): Measurement {
  const facts = engines.find(({ id }) => id === engine);
  return {
    machine: {
      cpu: hardware.cpu.name,
      threads: hardware.cpu.usableThreads,
      memoryBytes: hardware.memory.totalBytes,
      gpus: hardware.gpus.map(({ name, memoryBytes, driver }) => ({ name, memoryBytes, driver })),
    },
    model: {
      name: model.name,
      quant: model.quant,
      sizeBytes: model.sizeBytes,
      sha256: model.sha256 ?? null,
    },
    engine: {
      kind: facts?.kind ?? "unknown",
      version: facts?.version ?? null,
      commit: facts?.commit ?? null,
    },
    measuredBy,
    settings,
    workload: { promptTokens, genTokens, depth },
    pp,
    tg,
  };
}
