import { LlamatachError } from "../../system/errors.ts";
import type { EngineFacts } from "../../engines/engine.ts";
import { installHint } from "../../engines/install-hint.ts";
import { buildsOnPath, EMBEDDED, locateEngines } from "../../engines/locate.ts";
import { openEngine } from "../../engines/open.ts";
import { detectHardware } from "../../hardware/detect.ts";
import type { Cpu, Hardware } from "../../hardware/hardware.ts";
import { FORMAT } from "../../runs/run.ts";
import { remembering } from "../../system/target/remembering.ts";
import type { Target } from "../../system/target/target.ts";
import { workerObstacle } from "../../system/target/worker.ts";
import { buildWarnings } from "../../engines/build-warnings.ts";
import { onTarget } from "../../system/target/on-target.ts";
import type { CommonOptions } from "../../measure/options.ts";
import type { Warning } from "../../system/events.ts";

type Opened = Awaited<ReturnType<typeof openEngine>>;

/** The hardware, and the engines named or else all that are found. */
export function detect(options: CommonOptions = {}): Promise<Detection> {
  return onTarget(options, (target, given) => detectOn(remembering(target), given));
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
    idsOf(target, engines).then((ids) => openInTurn(target, ids, cpu, signal)),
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

async function idsOf(target: Target, engines: readonly string[]): Promise<string[]> {
  if (engines.length > 0) return locateEngines(target, engines);
  return [...(await buildsOnPath(target)), ...(workerObstacle(target) ? [] : [EMBEDDED])];
}

/** A build that is starting holds GPU memory, which the next would count as used. */
function openInTurn(
  target: Target,
  ids: readonly string[],
  cpu: Promise<Cpu>,
  signal: AbortSignal | undefined,
): Promise<PromiseSettledResult<Opened>[]> {
  const openings = new Map<string, Promise<Opened>>();
  // The embedded engine goes first, while the others are asked for their help.
  for (const id of ids.toSorted((a, b) => Number(b === EMBEDDED) - Number(a === EMBEDDED))) {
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
