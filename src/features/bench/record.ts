import type { Failure, Workload } from "../../engines/engine.ts";
import type { Roofline } from "../../hardware/roofline.ts";
import type { Comparison } from "../../measure/stats/comparison.ts";
import type { Figure } from "../../measure/stats/figure.ts";
import type { Summary } from "../../measure/stats/summary.ts";
import type { RunStatus, RunHeader, Result, Judged } from "../../runs/run.ts";

export interface BenchResult extends Omit<Result, "pp" | "tg"> {
  /** `null` if the engine failed before one whole run. */
  pp: Summary | null;
  tg: Summary | null;
  /** A whole request against the first engine's; `null` for the first. */
  comparison: Comparison | null;
  failure: Failure | null;
  /** Generation against the limit that memory sets. Missing until the run is done, and in older runs. */
  roofline?: Roofline | undefined;
}

export interface BenchRun extends RunHeader, Partial<Judged> {
  kind: "bench";
  status: RunStatus;
  workload: Workload;
  results: BenchResult[];
}

export interface CommandResult {
  /** With each key and token hidden. */
  argv: string[];
  /** `wall time`, `peak memory` where it is known, and each metric. Empty before one whole run. */
  figures: Figure[];
}

/** What `bench --command` stores. The programs' output is not kept. */
export interface CommandsRun extends Omit<RunHeader, "model" | "engines" | "rpc">, Partial<Judged> {
  kind: "commands";
  status: RunStatus;
  /** The paired rows hold each of the others against the first. */
  results: CommandResult[];
}
