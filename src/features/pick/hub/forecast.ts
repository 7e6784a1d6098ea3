/**
 * Speeds from a header alone, with no figure fitted to any model. Drafting and the updates of a
 * recurrent state are left out. docs/pick.md says how close they come.
 */
import { distinct } from "../../../system/distinct.ts";
import { sum } from "simple-statistics";
import { BUILT_IN } from "../../../engines/locate.ts";
import type { Workload } from "../../../engines/schema.ts";
import { knownBandwidth } from "../../../hardware/bandwidth.ts";
import { publishedBytesPerSecond } from "../../../hardware/gpu-bandwidth.ts";
import type { Hardware } from "../../../hardware/hardware.ts";
import { automaticThreads } from "../../../hardware/threads.ts";
import type { Placement } from "../../../measure/placement.ts";
import { generationDepth } from "../../../measure/rooflines.ts";
import { tokenBytes } from "../../../model/memory.ts";
import type { Model } from "../../../model/model.ts";
import { HOST, placeLayers } from "../../../model/placement.ts";
import { LlamatachError } from "../../../system/errors.ts";
import { distinctWarnings, type Observed, type Warning } from "../../../system/events.ts";
import type { Target } from "../../../system/target/target.ts";
import { type Task, timeKernels } from "../../microbench/index.ts";
import { generationWork, promptWork, type Work } from "./work.ts";

/** Assumed, not measured: the share of its published bandwidth that a GPU reaches, and its time to start a layer. */
const GPU = { share: 0.8, layerSeconds: 40e-6 } as const;

export interface Placed extends Placement {
  model: Model;
}

/** Tokens a second; `null` where there is nothing to forecast it from. */
export interface Forecast {
  pp: number | null;
  tg: number | null;
}

interface Circumstances extends Observed {
  /** The id of the engine whose kernels are timed. */
  engine: string;
  hardware: Hardware;
  workload: Workload;
}

/** One forecast for each. Call it under the measuring lock. */
export async function forecastSpeeds(
  target: Target,
  all: readonly Placed[],
  circumstances: Circumstances,
): Promise<{ forecasts: Forecast[]; warnings: Warning[] }> {
  const { hardware, workload, signal } = circumstances;
  const depth = generationDepth(workload);
  const promptDepth = workload.depth + workload.promptTokens / 2;
  const works = all.map(({ model, plan, devices }) => ({
    tg: generationWork(model, plan, depth),
    // A GPU takes a prompt's batches even for the layers that it does not hold.
    pp: devices.length > 0 ? null : promptWork(model, plan, promptDepth),
  }));
  const needed = works.flatMap(({ tg, pp }) => [...tg, ...(pp ?? [])]);
  const warnings: Warning[] = [];
  const times = await kernelTimes(target, needed, circumstances, warnings);
  const secondsOf = (work: readonly Work[]): number =>
    sum(work.map(([task, count]) => count && count * (times.get(keyOf(task)) ?? NaN)));
  const ram = times.size > 0 ? await knownBandwidth(target, { hardware, signal }) : null;
  const ramRate = ram && "bytesPerSecond" in ram ? ram.bytesPerSecond : Infinity;

  const forecasts = all.map((placed, at): Forecast => {
    const { tg = [], pp } = works[at] ?? {};
    const read = tokenBytes(placed.model, placed.plan, depth);
    // A kernel that was helped by a large CPU cache must not promise more than the memory can give.
    const cpuSeconds = Math.max(secondsOf(tg), read.host / ramRate);
    const seconds = cpuSeconds + gpuSeconds(placed, read.devices, hardware, warnings);
    return { pp: (pp && 1 / secondsOf(pp)) || null, tg: 1 / seconds || null };
  });
  return { forecasts, warnings: distinctWarnings(warnings) };
}

function keyOf(task: Task): string {
  return JSON.stringify(task);
}

/** By `keyOf`. Where the engine's kernels cannot be loaded, as in a static build, the embedded ones stand in. */
async function kernelTimes(
  target: Target,
  work: readonly Work[],
  { engine, hardware, signal, onEvent }: Circumstances,
  warnings: Warning[],
): Promise<Map<string, number | null>> {
  const used = work.flatMap(([task, count]) => (count > 0 ? task : []));
  const tasks = distinct(used, keyOf);
  const threads = automaticThreads(hardware.cpu);
  for (const id of tasks.length > 0 ? new Set([engine, BUILT_IN]) : []) {
    try {
      const seconds = await timeKernels(target, tasks, {
        engine: id,
        threads,
        signal,
        onEvent,
      });
      for (const { operation, format } of tasks.filter((_, at) => seconds[at] === null)) {
        const message = `${id} has no working kernel for ${operation === "product" ? format : operation}, so a file that needs one has no forecast.`;
        warnings.push({ id: "no-kernel", message });
      }
      return new Map(tasks.map((task, at) => [keyOf(task), seconds[at] ?? null]));
    } catch (error) {
      if (!(error instanceof LlamatachError)) throw error;
      const instead =
        id === BUILT_IN ? "So no speed is forecast." : "The embedded engine's kernels stand in.";
      warnings.push({ id: error.code, message: `${error.message} ${instead}` });
    }
  }
  return new Map();
}

/** Not a number if a device's bandwidth is unknown. */
function gpuSeconds(
  { model, plan, devices }: Placed,
  readBytes: readonly number[],
  hardware: Hardware,
  warnings: Warning[],
): number {
  const reading = devices.map(({ description }, at) => {
    if (!readBytes[at]) return 0;
    const rate = publishedBytesPerSecond(description, hardware);
    const message = rate
      ? "Speeds on a GPU are forecast from its published bandwidth, and that has not been checked on any GPU."
      : `No bandwidth is known for ${description}, so no speed is forecast on it.`;
    warnings.push({ id: "gpu-forecast", message });
    return readBytes[at] / (GPU.share * (rate ?? NaN));
  });
  const layers = placeLayers(model.summary.layers, plan).filter((place) => place !== HOST);
  return sum(reading) + layers.length * GPU.layerSeconds;
}
