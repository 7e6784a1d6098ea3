/** One program under one recorder, from its start to its Profile. */
import { WorkError } from "../../../system/errors.ts";
import { findMemoryMeter, type MemoryMeter } from "../../../system/target/peak-memory.ts";
import type { Command, Target } from "../../../system/target/target.ts";
import type { Profile, ProfilePhase } from "../data/profile.ts";
import { PausedProgram } from "./paused-program.ts";
import { openSampler } from "./choose.ts";
import type {
  CommandRecording,
  PhaseCounters,
  PhaseWindow,
  Recording,
  RecordOptions,
  Sampler,
} from "./recording.ts";
import type { Warning } from "../../../system/events.ts";
import { installAdvice } from "./perf/obstacles.ts";
import { type Supervision, supervise } from "./supervise.ts";
import { withScratch } from "../../../system/target/scratch.ts";
import { statFields } from "../../../system/target/proc.ts";

/** In seconds. */
export interface CpuTime {
  user: number;
  system: number;
}

/** The ticks a second in /proc, on x86 and Arm alike. */
const USER_HZ = 100;

const NO_SAMPLES: Profile = {
  event: null,
  frames: [],
  threads: [],
  stacks: [],
  binaries: [],
  lostSamples: null,
};

/** However `work` ends, it leaves no process and no file. */
export async function withCapture<T>(
  target: Target,
  options: RecordOptions,
  work: (capture: Capture) => Promise<T>,
): Promise<T> {
  return withScratch(target, async (folder) => {
    const [sampler, meter] = await Promise.all([
      openSampler(target, folder, options),
      findMemoryMeter(target, folder, options.signal),
    ]);
    const capture = new Capture(target, sampler, meter, options);
    return work(capture).finally(() => capture.close());
  });
}

export class Capture {
  /** Without one, peak memory is polled. */
  readonly meter: MemoryMeter | null;
  readonly #target: Target;
  readonly #sampler: Sampler;
  readonly #options: RecordOptions;
  readonly #counters: PhaseCounters[] = [];
  #program: PausedProgram | null = null;
  #started: Promise<void> = Promise.resolve();
  #stopCounting: (() => Promise<unknown>) | null = null;

  constructor(target: Target, sampler: Sampler, meter: MemoryMeter | null, options: RecordOptions) {
    this.#target = target;
    this.#sampler = sampler;
    this.meter = meter;
    this.#options = options;
  }

  /** `counted` has the counters run from the start, and not for each phase. */
  spawn(command: Command, counted: boolean): PausedProgram {
    if (this.#program) throw new Error("A recording holds one program.");
    const program = new PausedProgram(this.#target, command, this.meter);
    this.#program = program;
    this.#started = this.#start(program, counted);
    // `started` gives the reason.
    this.#started.catch(() => program.child.kill());
    return program;
  }

  /** Rejects if the recorder could not attach. */
  started(): Promise<void> {
    return this.#started;
  }

  /** Called while the program is idle. */
  async enter(phase: ProfilePhase): Promise<void> {
    await this.#started;
    await this.#sampler.enter(phase);
    await this.#count(phase);
  }

  /** Of all the program's threads so far, those that have ended too. `null` without Linux's /proc. */
  async cpuTime(): Promise<CpuTime | null> {
    const pid = await this.#program?.pid;
    const [stat] = await this.#target.readTexts([`/proc/${pid}/stat`]).catch(() => []);
    // utime and stime are the 12th and 13th fields after the name.
    const [user, system] = statFields(stat ?? "").slice(11, 13);
    return user && system
      ? { user: Number(user) / USER_HZ, system: Number(system) / USER_HZ }
      : null;
  }

  /** Ends the counting of a phase. */
  async leave(): Promise<void> {
    const stop = this.#stopCounting;
    this.#stopCounting = null;
    await stop?.();
  }

  /** Ends the recording, and leaves the program be. */
  async stop(): Promise<void> {
    await Promise.all([this.leave(), this.#sampler.stop()]);
  }

  /** Once the program has ended. */
  async read(windows: PhaseWindow[] | null): Promise<Recording> {
    await this.stop();
    this.#options.onEvent?.({ type: "status", message: "Reading the samples" });
    const { profile, ...read } = await this.#sampler.read(windows);
    const peakResidentBytes = this.#program?.peakBytes ?? null;
    return { ...read, profile: profile ?? NO_SAMPLES, counters: this.#counters, peakResidentBytes };
  }

  async close(): Promise<void> {
    await this.#started.catch(() => {});
    await this.#program?.end("KILL");
    await Promise.all([this.stop(), this.#program?.child.exited]);
  }

  async #start(program: PausedProgram, counted: boolean): Promise<void> {
    const pid = await program.pid;
    if (pid === null) {
      const fix = "Check that /bin/sh runs, and that the working folder exists.";
      throw new WorkError("command-failed", "The program could not be started.", fix);
    }
    const { attachesFirst } = this.#sampler;
    if (attachesFirst) await this.#sampler.attach(pid);
    if (counted) await this.#count(null);
    program.start();
    if (!attachesFirst) await this.#sampler.attach(pid);
  }

  async #count(phase: ProfilePhase | null): Promise<void> {
    const pid = await this.#program?.pid;
    if (!this.#options.counters || !pid) return;
    const stop = await this.#sampler.count(pid);
    this.#stopCounting = async () => this.#counters.push({ phase, report: await stop() });
  }
}

/** A program that fails is an outcome, and keeps its profile. */
export function recordCommand(
  target: Target,
  command: Command,
  options: RecordOptions & Supervision = {},
): Promise<CommandRecording> {
  return withCapture(target, options, async (capture) => {
    const program = capture.spawn({ ...command, startsGroups: true }, true);
    const outcome = await supervise(program, capture.started(), options);
    const recording = await capture.read(null);
    if (!capture.meter) recording.warnings.push(await polledPeak(target));
    return { ...recording, ...outcome };
  });
}

async function polledPeak(target: Target): Promise<Warning> {
  const message = `Peak memory was polled, and misses a short, last rise. GNU time gives the exact figure. ${await installAdvice(target, "time")}`;
  return { id: "peak-polled", message };
}
