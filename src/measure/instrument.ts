/** Which of an engine's programs times a piece of work: its prober, or its server. */
import type { Engine, Probe, Probing } from "../engines/engine.ts";
import type { Settings } from "../engines/settings.ts";

/** The prober that can take all of these, or `null` if they need endpoints. */
export function proberFor(
  { probing }: Engine,
  probes: readonly Pick<Probe, "settings" | "onEndpoint">[],
): Probing | null {
  return probes.every((one) => !one.onEndpoint && probing?.accepts(one.settings)) ? probing : null;
}

/** The program whose clock times these probes. */
export function probeInstrument(engine: Engine, probes: Parameters<typeof proberFor>[1]): string {
  return (proberFor(engine, probes) ?? engine.serving)?.instrument ?? "";
}

/** The program whose clock `Timer.time` goes by. */
export function timingInstrument(
  engine: Engine,
  settings: Settings,
  withoutServer: boolean = false,
): string {
  return engine.serving && !withoutServer
    ? engine.serving.instrument
    : probeInstrument(engine, [{ settings }]);
}
