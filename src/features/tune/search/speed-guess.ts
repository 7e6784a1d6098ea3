import { sum } from "simple-statistics";
import type { Served, Workload } from "../../../engines/engine.ts";
import { changedSettings, type Phase, SETTINGS, type Settings } from "../../../engines/settings.ts";
import { automaticThreads } from "../../../hardware/threads.ts";
import { tokenBytes } from "../../../model/token-bytes.ts";
import { normal, type Random } from "../../../system/random.ts";
import type { Placer } from "./placer.ts";
import type { Problem } from "./problem.ts";

/** How much faster a GPU reads weights than the CPU beside it. */
const DEVICE_ADVANTAGE = 8;
const BUS_BYTES_PER_SECOND = { mapped: 12e9, copied: 20e9 } as const;
/** However slow the bus seems, this much of a measured prompt is taken to be arithmetic. */
const LEAST_ARITHMETIC_SHARE = 0.1;
/** The micro-batch at which a matrix product reaches half of its peak rate. */
const HALF_RATE_TOKENS = { device: 64, cpu: 6 } as const;
/** The depth at which attention doubles a prompt's arithmetic, and on a GPU without flash attention. */
const DOUBLING_DEPTH = { usual: 20_000, unfused: 4000 } as const;
const OVERSUBSCRIBED = { prompt: 1.6, generation: 6 } as const;
/** Only a server that places its own layers spends this, and it is never most of a load. */
const FITTING = { seconds: 1, mostShare: 0.4 } as const;
const COPY_BYTES_PER_SECOND = 2.5e9;
/** What any other change does to log time: most cost a little, and a few gain. */
const EFFECT = { mean: 0.02, deviation: 0.03 } as const;

/** The one real run from which all else is guessed. */
export interface Sighting {
  settings: Settings;
  workload: Workload;
  run: Served;
  /** Its load included `--fit`. */
  fitted: boolean;
  /** What the process took besides loading and computing. */
  overheadSeconds: number;
}

/** One plausible machine: rules of thumb that agree with the sighting, and drawn effects besides. */
export class SpeedGuess {
  readonly onDevice: boolean;
  readonly overheadSeconds: number;
  readonly #problem: Problem;
  readonly #placer: Placer;
  readonly #seen: Sighting;
  readonly #random: Random;
  readonly #effects = new Map<string, number>();
  readonly #scales: { generation: number; bus: number; arithmetic: number };

  constructor(problem: Problem, placer: Placer, seen: Sighting, random: Random) {
    this.#problem = problem;
    this.#placer = placer;
    this.#seen = seen;
    this.#random = random;
    this.onDevice = placer.deviceNames.length > 0;
    this.overheadSeconds = seen.overheadSeconds;
    const { settings, workload, run } = seen;
    const tokens = workload.promptTokens;
    const bus = this.#busSeconds(settings, tokens);
    const crossing = Math.min(bus, (1 - LEAST_ARITHMETIC_SHARE) / run.pp);
    this.#scales = {
      generation: 1 / run.tg / this.#reading(settings, 0),
      bus: bus > 0 ? crossing / bus : 1,
      arithmetic: (1 / run.pp - crossing) / this.#arithmetic(settings, tokens, 0),
    };
  }

  loadSeconds(settings: Settings, automatic: boolean): number {
    const copying = (one: Settings): number =>
      one.mmap ? 0 : this.#placer.layout(one).host.weightsBytes / COPY_BYTES_PER_SECOND;
    const { run, fitted, settings: seen } = this.#seen;
    const fitting = Math.min(FITTING.seconds, FITTING.mostShare * run.loadSeconds);
    const seconds = run.loadSeconds - (fitted && !automatic ? fitting : 0);
    return Math.max(seconds / 2, seconds + copying(settings) - copying(seen));
  }

  seconds(settings: Settings, phase: Phase, tokens: number, depth: number): number {
    const { generation, bus, arithmetic } = this.#scales;
    const perToken =
      phase === "generation"
        ? generation * this.#reading(settings, depth)
        : bus * this.#busSeconds(settings, tokens) +
          arithmetic * this.#arithmetic(settings, tokens, depth);
    return tokens * perToken * this.#effect(settings, phase);
  }

  /** In bytes that the CPU could have read meanwhile. */
  #reading(settings: Settings, depth: number): number {
    const { model, workload } = this.#problem;
    // Unpacking a quantised cache takes back what its size saves.
    const unpacked: Settings = { ...settings, ctk: "f16", ctv: "f16" };
    const { host, devices } = this.#placer.layout(unpacked);
    const cacheBytes = sum([host, ...devices].map((use) => use.cacheBytes));
    const all = model.summary.bytesPerToken + (cacheBytes * depth) / workload.ctx;
    const onHost = Math.min(all, tokenBytes(model, this.#placer.plan(unpacked), depth).host);
    return onHost * this.#cpuSlowness(settings, "generation") + (all - onHost) / DEVICE_ADVANTAGE;
  }

  #busSeconds(settings: Settings, tokens: number): number {
    if (!this.onDevice || settings.cpuOnly || this.#placer.offloadsAll(settings)) return 0;
    const { weightsBytes } = this.#placer.layout(settings).host;
    const rate = BUS_BYTES_PER_SECOND[settings.mmap ? "mapped" : "copied"];
    return weightsBytes / rate / Math.min(settings.ubatch, tokens);
  }

  #arithmetic(settings: Settings, tokens: number, depth: number): number {
    const onCpu = !this.onDevice || settings.cpuOnly;
    const padding = HALF_RATE_TOKENS[onCpu ? "cpu" : "device"] / Math.min(settings.ubatch, tokens);
    const slowness = onCpu ? this.#cpuSlowness(settings, "prompt") : 1;
    const apart = onCpu && this.onDevice ? 4 * DEVICE_ADVANTAGE : 1;
    const doubling = DOUBLING_DEPTH[settings.fa || onCpu ? "usual" : "unfused"];
    return (1 + padding) * (1 + (depth + tokens / 2) / doubling) * slowness * apart;
  }

  #cpuSlowness({ threads, threadsBatch }: Settings, phase: Phase): number {
    const { cpu } = this.#problem.hardware;
    const count = phase === "prompt" ? threadsBatch : threads;
    if (count > cpu.usableThreads) return OVERSUBSCRIBED[phase];
    const short = automaticThreads(cpu) / count;
    // SMT siblings and efficiency cores add a little arithmetic, and no bandwidth.
    if (short < 1) return short ** (phase === "prompt" ? 0.15 : -0.1);
    // Generation is bound by memory, which a few threads saturate.
    return phase === "prompt" ? short : short ** 0.7;
  }

  #effect(settings: Settings, phase: Phase): number {
    const cpuIdle = this.#placer.offloadsAll(settings) || (phase === "prompt" && this.onDevice);
    const logs = changedSettings(this.#seen.settings, settings)
      .filter((name) => !(cpuIdle && (name === "threads" || name === "threadsBatch")))
      .filter((name) => !SETTINGS[name].reloads && name !== "batch" && name !== "ctv")
      .filter((name) => [phase, "both"].includes(SETTINGS[name].affects))
      .map((name) => {
        const key = `${phase} ${name} ${String(settings[name])}`;
        const log = this.#effects.get(key) ?? EFFECT.mean + EFFECT.deviation * normal(this.#random);
        this.#effects.set(key, log);
        return log;
      });
    return Math.exp(sum(logs));
  }
}
