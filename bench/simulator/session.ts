import {
  type Failure,
  failure,
  type Launch,
  type Limits,
  type LoadReport,
  type Probe,
  type ProbeOutcome,
  type ServeOutcome,
  type ServeRequest,
  type Session,
} from "../../src/engines/engine.ts";
import { planJobs } from "../../src/engines/llama/bench-jobs.ts";
import { medianSpeeds, sampleWorkload } from "../../src/engines/probes.ts";
import { changedSettings, SETTINGS, type Settings } from "../../src/engines/settings.ts";
import { steadySpeed, warmUpTokens } from "../../src/engines/timed-request.ts";
import type { MemoryLayout } from "../../src/model/model.ts";
import { SavedFills } from "../../src/features/tune/search/saved-fills.ts";
import { type Build, dialectOf } from "./builds.ts";
import { fit } from "./fit.ts";
import { Died, type Machine, Process } from "./machine.ts";
import type { World } from "./memory.ts";
import type { Physics } from "./speed.ts";

const FIT_SECONDS = 1;
/** A server samples each token, which llama-bench leaves out. */
export const SAMPLING_SECONDS = 0.3e-3;

/** Asked before each probe and each served request. A `timeout` is a hang. */
export type Fault = (settings: Settings, tokens: number) => Failure | null;

/** The user's own llama-server command. */
export interface Command {
  given: Partial<Settings>;
  /** Holds in every launch, whatever the search believes. */
  unseen: Partial<Settings>;
  screensInServer: boolean;
}

export interface Setup {
  command: Command | null;
  machine: Machine;
  world: World;
  build: Build;
  /** The context of a server that screens. */
  ctx: number;
  physics: Physics;
  fault: Fault;
}

type Failed = { failure: Failure };

/** Starts the processes that the real engines would, and charges the machine for each. */
export class SimulatedSession implements Session {
  readonly #setup: Setup;
  /** The embedded engine's worker, which outlives a probe. */
  #worker: { process: Process; settings: Settings } | null = null;
  #fills: SavedFills;

  constructor(setup: Setup) {
    this.#setup = setup;
    this.#fills = new SavedFills(setup.world.model);
  }

  async *measure(probes: readonly Probe[], limits: Limits): AsyncGenerator<[Probe, ProbeOutcome]> {
    const { build, command } = this.#setup;
    if (command?.screensInServer) return yield* this.#measureInServer(probes, limits);
    const embedded = build.kind === "embedded";
    const pack = (some: readonly Probe[]): Probe[][] =>
      embedded ? [[...some]] : planJobs(some, dialectOf(build)).map((job) => job.probes);
    const jobs = pack(probes);
    for (const job of jobs) {
      if (!embedded) this.#worker = null;
      for (const [index, probe] of job.entries()) {
        limits.signal?.throwIfAborted();
        const outcome = await this.#survive(() => this.#probe(probe, limits));
        yield [probe, outcome];
        if ("samples" in outcome) continue;
        const rest = job.slice(index + 1);
        jobs.push(...pack(rest.filter((other) => other.settings !== probe.settings)));
        for (const other of rest) if (other.settings === probe.settings) yield [other, outcome];
        break;
      }
    }
  }

  async serve(request: ServeRequest, limits: Limits): Promise<ServeOutcome> {
    limits.signal?.throwIfAborted();
    const { instrument } = this.#setup.build.traits;
    const byBench =
      instrument === "llama-bench" || (instrument === "llama-server" && request.withoutServer);
    return this.#survive(() =>
      byBench ? this.#serveWithBench(request, limits) : this.#serveRequest(request, limits),
    );
  }

  async generate(): Promise<Failed> {
    return failure("engine", "A simulated engine writes no text.");
  }

  async release(): Promise<void> {
    this.#worker = null;
    this.#fills = new SavedFills(this.#setup.world.model);
  }

  async *#measureInServer(
    probes: readonly Probe[],
    limits: Limits,
  ): AsyncGenerator<[Probe, ProbeOutcome]> {
    for (let left = [...probes]; left[0]; ) {
      limits.signal?.throwIfAborted();
      const first = left[0];
      const group = left.filter(
        (one) => changedSettings(first.settings, one.settings).length === 0,
      );
      left = left.filter((probe) => !group.includes(probe));
      const launch = {
        settings: first.settings,
        automatic: false,
        ctx: this.#setup.ctx,
        marginBytes: 0,
      };
      const outcomes = await this.#survive(() => {
        const { process, settings, report } = this.#launch(launch, limits);
        process.limit(first.timeoutMs);
        this.#warmUp(process, settings, report, first.tokens, first.depth);
        return group.map(({ phase, tokens, depth, repeats, timeoutMs }) => {
          process.limit(timeoutMs);
          const once = (): number => tokens / process.run(phase, tokens, depth);
          return { samples: Array.from({ length: repeats }, once) };
        });
      });
      for (const [index, probe] of group.entries()) {
        yield [probe, "failure" in outcomes ? outcomes : (outcomes[index] as ProbeOutcome)];
      }
    }
  }

  /** Leaves `depth` tokens in the cache. */
  #warmUp(
    process: Process,
    settings: Settings,
    report: LoadReport,
    tokens: number,
    depth: number,
  ): void {
    this.#strike(process, settings, tokens);
    process.run("prompt", warmUpTokens(tokens, report.devices.length > 0), 0);
    process.run("generation", 2, 0);
    const saves = this.#setup.build.traits.instrument === "llama-server";
    const restored = saves ? this.#fills.restore(settings, depth) : null;
    if (restored === null) process.run("prompt", depth, 0);
    else process.spend(restored);
  }

  #probe(probe: Probe, limits: Limits): ProbeOutcome {
    const { phase } = probe;
    const settings = { ...probe.settings, ...this.#setup.command?.unseen };
    const kept =
      this.#worker &&
      !changedSettings(this.#worker.settings, settings).some((name) => SETTINGS[name].reloads);
    const process = (kept && this.#worker?.process) || this.#load(settings, limits);
    process.limit(probe.timeoutMs);
    this.#strike(process, settings, probe.tokens);
    const depth = phase === "prompt" && !this.#setup.build.traits.promptDepth ? 0 : probe.depth;
    // llama-bench has one -t, which also fills the cache before a generation probe.
    const threads = phase === "prompt" ? settings.threadsBatch : settings.threads;
    const used = { ...settings, threads, threadsBatch: threads };
    return { samples: process.benchTest(used, { ...probe, depth }) };
  }

  async #serveRequest(request: ServeRequest, limits: Limits): Promise<ServeOutcome> {
    const { promptTokens, genTokens, depth } = request.workload;
    const { process, settings, ...loaded } = this.#launch(request.launch, limits);
    process.limit(request.timeoutMs);
    this.#warmUp(process, settings, loaded.report, promptTokens, depth);
    const tg = await steadySpeed(genTokens, async () => {
      process.spend(genTokens * SAMPLING_SECONDS);
      return 1 / (process.run("generation", genTokens, depth) / genTokens + SAMPLING_SECONDS);
    });
    const pp = await steadySpeed(
      promptTokens,
      async () => promptTokens / process.run("prompt", promptTokens, depth),
    );
    return { pp, tg, ...loaded };
  }

  async #serveWithBench(request: ServeRequest, limits: Limits): Promise<ServeOutcome> {
    const { launch, workload, timeoutMs } = request;
    const { loadSeconds, report } = request.checkMemory
      ? this.#launch({ ...launch, automatic: false }, limits)
      : { loadSeconds: 0, report: null };
    const method = { settings: launch.settings, workload, repeats: 1, timeoutMs };
    const sampled = await sampleWorkload(this, method, limits);
    return "failure" in sampled ? sampled : { ...medianSpeeds(sampled), loadSeconds, report };
  }

  #launch(
    { settings: asked, automatic, ctx, marginBytes }: Launch,
    limits: Limits,
  ): { process: Process; settings: Settings; loadSeconds: number; report: LoadReport } {
    const { machine, world, build, command } = this.#setup;
    const started = machine.seconds;
    const fits = automatic && build.traits.placesItself && command?.given.ngl === undefined;
    const unplaced = { ...asked, cpuOnly: false };
    const settings = fits
      ? fit(world, unplaced, ctx, marginBytes, build.settings.includes("ncmoe"))
      : { ...asked, ...command?.unseen };
    if (fits && world.rig.gpus.length > 0) machine.seconds += FIT_SECONDS;
    const process = this.#load(settings, limits);
    const report = this.#report(settings, process.allocate(settings, ctx));
    return { process, settings, report, loadSeconds: machine.seconds - started };
  }

  #load(settings: Settings, limits: Limits): Process {
    const { machine, world, physics } = this.#setup;
    const process = new Process(machine, world, physics);
    process.limit(limits.loadTimeoutMs);
    process.load(settings);
    this.#worker = { process, settings };
    return process;
  }

  #report({ ngl, fa }: Settings, { host, devices }: MemoryLayout): LoadReport {
    const reported = this.#setup.world.rig.gpus.flatMap(({ name, freeBytes }, index) => {
      const use = devices[index];
      return use ? [{ name, description: name, memoryBytes: null, freeBytes, use }] : [];
    });
    return { devices: reported, host, ngl: reported.length > 0 ? ngl : null, fa };
  }

  #strike(process: Process, settings: Settings, tokens: number): void {
    const struck = this.#setup.fault(settings, tokens);
    if (struck?.kind === "timeout") process.spend(Infinity);
    if (struck) throw new Died(struck);
  }

  async #survive<T>(work: () => T | Promise<T>): Promise<T | Failed> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Died)) throw error;
      this.#worker = null;
      return { failure: error.failure };
    }
  }
}
