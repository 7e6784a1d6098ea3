/** Refuses speeds that no measurement could have given. */
import { median } from "simple-statistics";
import type { Summary } from "../../measure/stats/summary.ts";
import type { Measurement } from "../../runs/measurement.ts";
import type { AnyRun } from "../runs/kind.ts";

/** Four times the bandwidth of the fastest memory made. */
const MAX_BYTES_PER_SECOND = 32e12;
/** A microsecond for a pass through a model of any size. */
const MAX_PASSES_PER_SECOND = 1e6;
/** Where only the file's size is known: a model with experts may read this little of it a token. */
const LEAST_SHARE_READ = 0.01;
/** Room for a file whose numbers were rounded. */
const ROUNDING = 0.001;

/** The first impossible figure among `measurements`, which are `run`'s, or `null`. */
export function impossibleFigure(run: AnyRun, measurements: readonly Measurement[]): string | null {
  for (const { model, workload, pp, tg } of measurements) {
    const bytesPerToken =
      run.kind === "bench" || run.kind === "tune"
        ? run.model.bytesPerToken
        : (model.sizeBytes ?? 0) * LEAST_SHARE_READ;
    const passes = Math.min(MAX_PASSES_PER_SECOND, MAX_BYTES_PER_SECOND / bytesPerToken);
    // One pass may take a whole prompt.
    const ppProblem = pp && problemIn(pp, passes * workload.promptTokens);
    if (ppProblem) return `Its prompt speed of ${pp.median} tokens/s ${ppProblem}.`;
    const tgProblem = tg && problemIn(tg, workload.genTokens > 0 ? passes : 0);
    if (tgProblem) return `Its generation speed of ${tg.median} tokens/s ${tgProblem}.`;
  }
  return null;
}

function problemIn(speed: Summary, limit: number): string | null {
  const { samples, low, high } = speed;
  if (speed.median > limit) return "is more than any hardware could reach";
  if (samples.length > 0 && Math.abs(median(samples) / speed.median - 1) > ROUNDING) {
    return "is not the median of its samples";
  }
  if (low === null && high === null) return null;
  if (samples.length < 2) return "has an interval without the samples for one";
  return low === null || high === null || low > high ? "has a broken interval" : null;
}
