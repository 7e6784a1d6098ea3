/**
 * llama-bench keeps room for the logits of a whole micro-batch, and llama-server only for those of
 * its slots. A setting that only the server has room for is timed in the server.
 */
import type { Failure } from "../../../../engines/engine.ts";
import { probePlan } from "../../../../engines/memory-plan.ts";
import { estimateMemory } from "../../../../model/memory.ts";
import { totalBytes } from "../../../../model/model.ts";
import type { SearchContext } from "../context.ts";
import type { Candidate } from "../problem.ts";
import type { PlannedProbe } from "../costs.ts";

/** What a probe may take of the margin. The rest is for the driver's own memory. */
const SHARE_OF_MARGIN = 0.5;

/** Whether llama-bench has room for a probe of `tokens` in all, if the server has for the setting. */
export function probeFits(context: SearchContext, candidate: Candidate, tokens: number): boolean {
  const { engine, model, settings } = candidate;
  if (!engine.traits.fewLogits) return true;
  const placer = context.placer(candidate);
  if (settings.ubatch >= placer.unprobedUbatch) return false;
  const served = placer.layout(settings).devices.map(totalBytes);
  const probed = estimateMemory(model, probePlan(placer.plan(settings), tokens)).devices;
  const [use, capacities] = [placer.use(settings), placer.capacities()];
  return probed.every((own, at) => {
    const spareBytes = Math.max(0, (capacities[at] ?? 0) - (use[at] ?? 0));
    const moreBytes = totalBytes(own) - (served[at] ?? 0);
    return moreBytes <= spareBytes + SHARE_OF_MARGIN * context.problem.marginBytes;
  });
}

/** Whether a probe may have failed for its logits alone. If so, no later one is given as many. */
export function failedForLogits(
  context: SearchContext,
  { candidate, probe }: { candidate: Candidate; probe: PlannedProbe },
  { kind, buffer }: Failure,
): boolean {
  if (!candidate.engine.traits.fewLogits || probe.onEndpoint) return false;
  if (kind !== "out-of-memory" || buffer !== "compute") return false;
  const placer = context.placer(candidate);
  placer.unprobedUbatch = Math.min(placer.unprobedUbatch, candidate.settings.ubatch);
  return true;
}
