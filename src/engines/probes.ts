import { median } from "simple-statistics";
import type { Failure, Limits, Probe, Session, Workload } from "./engine.ts";
import { PHASES, type Settings } from "./settings.ts";

export interface Sampled {
  pp: number[];
  tg: number[];
}

/** Measures both phases of a workload at full length. */
export async function sampleWorkload(
  session: Pick<Session, "measure">,
  method: { settings: Settings; workload: Workload; repeats: number; timeoutMs: number },
  limits: Limits,
): Promise<Sampled | { failure: Failure }> {
  const { settings, workload, repeats, timeoutMs } = method;
  const probes = PHASES.map((phase): Probe => {
    const tokens = phase === "prompt" ? workload.promptTokens : workload.genTokens;
    return { settings, phase, tokens, depth: workload.depth, repeats, warmUp: true, timeoutMs };
  });
  const sampled: Sampled = { pp: [], tg: [] };
  for await (const [probe, outcome] of session.measure(probes, limits)) {
    if ("failure" in outcome) return outcome;
    sampled[probe.phase === "prompt" ? "pp" : "tg"] = outcome.samples;
  }
  return sampled;
}

export function medianSpeeds(sampled: Sampled): { pp: number; tg: number } {
  return { pp: median(sampled.pp), tg: median(sampled.tg) };
}
