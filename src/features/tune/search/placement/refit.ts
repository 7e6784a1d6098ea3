import type { Settings } from "../../../../engines/settings.ts";
import { backOffFinalist } from "./fit.ts";
import { SPILL_TOLERANCE } from "./offload.ts";
import { TIGHT_SHARE } from "./placer.ts";
import type { Candidate } from "../problem.ts";
import type { SearchContext } from "../context.ts";
import { sameSettings } from "../../../../engines/compare-settings.ts";

const MAX_SPILL_LOADS = 3;
/** A speed within this of its forecast may be the forecast's fault. */
const FORECAST_ERROR = 1.3;

/**
 * Gives a finalist as many layers as really fit. The races place their rivals by the estimate, and
 * llama-bench never allocates the real context. `start` is the setting that was last loaded there.
 */
export async function refit(
  context: SearchContext,
  finalist: Candidate,
  start: Settings,
): Promise<Candidate> {
  const { settings } = finalist;
  const placer = context.placer(finalist);
  const onCpu = settings.ngl === 0 || settings.cpuOnly || placer.deviceNames.length === 0;
  if (onCpu || settings.splitMode !== "layer") return finalist;
  if (placer.spillBytes) return belowSpill(context, finalist);
  const sameBuffers = settings.ubatch === start.ubatch && settings.fa === start.fa;
  const roomy = placer.offloadsAll(settings) && placer.fullness(settings) < TIGHT_SHARE;
  if (sameBuffers || roomy) return finalist;

  const loading = mapped(context, finalist, settings);
  const { outcome } = await context.briefTrial("offload", loading, start);
  if ("failure" in outcome) {
    const memory = outcome.failure.kind === "out-of-memory";
    return (memory && backOffFinalist(context, finalist, outcome.failure)) || finalist;
  }
  placer.learn(settings, outcome.report);
  return moved(context, finalist, placer.place(settings) ?? settings);
}

/** The spill begins somewhere between two known sizes, so this tries the most that may be below. */
async function belowSpill(context: SearchContext, finalist: Candidate): Promise<Candidate> {
  const placer = context.placer(finalist);
  const cost = context.placer(finalist).offloadCost;
  for (let load = 0; placer.spillBytes; load++) {
    const { holds, spills } = placer.spillBytes;
    const safe = placer.place(finalist.settings, holds) ?? finalist.settings;
    const bold = placer.place(finalist.settings, spills) ?? safe;
    if (!cost || load === MAX_SPILL_LOADS || sameSettings(safe, bold)) {
      return moved(context, finalist, safe);
    }
    const { outcome } = await context.briefTrial(
      "offload",
      mapped(context, finalist, bold),
      finalist.settings,
    );
    if ("failure" in outcome) return moved(context, finalist, safe);
    placer.learn(bold, outcome.report);
    const use = placer.use(bold);
    if (use.some((bytes, index) => bytes > (spills[index] ?? 0))) continue;
    const shortfall = cost.tg(bold) / outcome.tg;
    const keptUp =
      shortfall <= SPILL_TOLERANCE ||
      (shortfall < FORECAST_ERROR &&
        outcome.tg * SPILL_TOLERANCE >= (await timedTg(context, finalist, safe)));
    if (keptUp) placer.spillsBetween(use, spills);
    else placer.spillsBetween(holds, use);
  }
  return finalist;
}

/** `Infinity` if it fails, so that nothing counts as faster. */
async function timedTg(
  context: SearchContext,
  finalist: Candidate,
  settings: Settings,
): Promise<number> {
  const { outcome } = await context.briefTrial(
    "offload",
    mapped(context, finalist, settings),
    finalist.settings,
  );
  return "failure" in outcome ? Infinity : outcome.tg;
}

/** The load mode moves nothing on a device, and a mapped load is the quicker. */
function mapped({ problem }: SearchContext, finalist: Candidate, settings: Settings): Candidate {
  return { ...finalist, settings: { ...settings, mmap: problem.pins.mmap ?? true } };
}

function moved(context: SearchContext, finalist: Candidate, settings: Settings): Candidate {
  const cost = context.placer(finalist).offloadCost;
  const tg = cost?.tg(settings, finalist, finalist.paceDepth) ?? finalist.pace.tg;
  return { ...finalist, settings, pace: { ...finalist.pace, tg } };
}
