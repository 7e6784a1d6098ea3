import { LlamatachError } from "../../system/errors.ts";
import type { EngineFacts } from "../../engines/engine.ts";
import { installHint } from "../../engines/install-hint.ts";
import { bundledLibrary } from "../../engines/all.ts";
import { availableEngines, locateEngines } from "../../engines/locate.ts";
import { type OpenedEngine, openEngine } from "../../engines/open.ts";
import { detectHardware } from "../../hardware/detect.ts";
import type { Cpu, Hardware } from "../../hardware/hardware.ts";
import { FORMAT } from "../../runs/run.ts";
import { withStatCache } from "../../system/target/stat-cache.ts";
import type { Target } from "../../system/target/target.ts";
import { buildWarnings } from "../../engines/build-warnings.ts";
import { onTarget } from "../../system/target/on-target.ts";
import type { CommonOptions } from "../../measure/options.ts";
import type { Warning } from "../../system/events.ts";

/** The hardware, and the engines named or else all that are found. */
export function detect(options: CommonOptions = {}): Promise<Detection> {
  return onTarget(options, (target, given) => detectOn(withStatCache(target), given));
}

/** All that can be is asked side by side, since each step costs another machine a round trip. */
export async function detectOn(
  target: Target,
  { engines = [], signal }: CommonOptions,
): Promise<Detection> {
  const detecting = detectHardware(target, signal);
  const cpu = detecting.then(({ hardware }) => hardware.cpu);
  const [{ hardware, warnings }, opened, hint] = await Promise.all([
    detecting,
    (engines.length > 0 ? locateEngines(target, engines) : availableEngines(target)).then((ids) =>
      openInTurn(target, ids, cpu, signal),
    ),
    installHint(target),
    cpu,
  ]);
  const found: EngineFacts[] = [];
  for (const one of opened) {
    if (one.status === "fulfilled") {
      const { facts } = one.value.engine;
      found.push(facts);
      warnings.push(...one.value.warnings, ...buildWarnings(facts, hardware.gpus));
    } else if (one.reason instanceof LlamatachError && engines.length === 0 && !signal?.aborted) {
      warnings.push({ id: one.reason.code, message: `${one.reason.message} ${one.reason.fix}` });
    } else throw one.reason;
  }
  const install = found.some((facts) => facts.server) ? null : hint;
  return { format: FORMAT, kind: "detect", hardware, engines: found, install, warnings };
}

/** A build that is starting holds GPU memory, which the next would count as used. */
function openInTurn(
  target: Target,
  ids: readonly string[],
  cpu: Promise<Cpu>,
  signal: AbortSignal | undefined,
): Promise<PromiseSettledResult<OpenedEngine>[]> {
  const openings = new Map<string, Promise<OpenedEngine>>();
  const bundledFirst = (id: string): number => (bundledLibrary({ id }) ? 0 : 1);
  // The embedded engine goes first, while the others are asked for their help.
  for (const id of ids.toSorted((a, b) => bundledFirst(a) - bundledFirst(b))) {
    const turn = Promise.allSettled(openings.values()).then(() => cpu);
    openings.set(id, openEngine(target, id, { cpu: turn, cached: false, signal }));
  }
  return Promise.allSettled(ids.flatMap((id) => openings.get(id) ?? []));
}

export interface Detection {
  format: typeof FORMAT;
  kind: "detect";
  hardware: Hardware;
  engines: EngineFacts[];
  /** How to get llama-bench and llama-server here; `null` if a build has both. */
  install: string | null;
  warnings: Warning[];
}
