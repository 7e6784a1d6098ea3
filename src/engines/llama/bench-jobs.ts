import type { Launch, Probe } from "../engine.ts";
import { benchSpelling } from "./arguments.ts";
import type { BenchDialect } from "./dialect.ts";

/** One llama-bench process, and the probes that it answers, in the order of its rows. */
export interface BenchJob {
  args: string[];
  probes: Probe[];
}

type Flags = Record<string, string>;

/** Flags that take a list in every dialect, and whose change keeps the model loaded. */
const LISTABLE = ["-b", "-ub", "-ctk", "-ctv", "-fa", "-t"];

/** The probes that one value of every flag answers: at most one for each phase. */
interface Test {
  flags: Flags;
  prompt?: Probe;
  generation?: Probe;
}

/**
 * Packs probes into few processes. llama-bench multiplies its lists, so each process varies one
 * flag: no row is wasted, and when it dies the probe at fault is the first without a row.
 */
export function planJobs(probes: readonly Probe[], dialect: BenchDialect): BenchJob[] {
  const jobs: { flags: Flags; axis: string | null; tests: Test[] }[] = [];
  for (const test of pairPhases(probes, dialect)) {
    const flags = { ...test.flags, ...lengthFlags(test, dialect) };
    const job = jobs.find(({ flags: others, axis }) => {
      const [differing, ...more] = differences(flags, others);
      if (differing === undefined || more.length > 0) return false;
      return axis === null ? LISTABLE.includes(differing) : differing === axis;
    });
    if (job) {
      job.axis ??= differences(flags, job.flags)[0] ?? null;
      job.tests.push(test);
    } else jobs.push({ flags, axis: null, tests: [test] });
  }
  return jobs.map(({ flags, axis, tests }) => ({
    args: toArgs(axis ? { ...flags, [axis]: tests.map((t) => t.flags[axis]).join(",") } : flags),
    probes: tests.flatMap((test) => [test.prompt ?? [], test.generation ?? []].flat()),
  }));
}

/** Allocates a context of `ctx` tokens and ends: llama-bench has no `-c`, but allows no repeats. */
export function allocationArgs({ settings, ctx }: Launch, dialect: BenchDialect): string[] {
  const { flags } = benchSpelling({ settings, phase: "generation" }, dialect);
  return toArgs({ ...flags, "-p": "0", "-n": String(ctx), "-r": "0" });
}

/** ik_llama.cpp warms up with one token, so its first prompt sample is cold and is thrown away. */
export function coldRepeats(probe: Probe, dialect: BenchDialect): number {
  return dialect.ik && probe.warmUp ? 1 : 0;
}

function pairPhases(probes: readonly Probe[], dialect: BenchDialect): Test[] {
  const tests: Test[] = [];
  for (const probe of probes) {
    const flags = { ...benchSpelling(probe, dialect).flags, ...methodFlags(probe, dialect) };
    const same = tests.find((t) => !t[probe.phase] && differences(t.flags, flags).length === 0);
    if (same) same[probe.phase] = probe;
    else tests.push({ flags, [probe.phase]: probe });
  }
  return tests;
}

function methodFlags(probe: Probe, dialect: BenchDialect): Flags {
  const flags: Flags = { "-r": String(probe.repeats + coldRepeats(probe, dialect)) };
  if (probe.depth > 0 && dialect.flags.includes("-d")) flags["-d"] = String(probe.depth);
  if (!probe.warmUp && dialect.flags.includes("--no-warmup")) flags["--no-warmup"] = "";
  return flags;
}

function lengthFlags({ prompt, generation }: Test, dialect: BenchDialect): Flags {
  const flags = { "-p": String(prompt?.tokens ?? 0), "-n": String(generation?.tokens ?? 0) };
  if (!generation || generation.depth === 0 || dialect.flags.includes("-d")) return flags;
  return { ...flags, "-n": "0", "-gp": `${generation.depth},${generation.tokens}` };
}

function differences(a: Flags, b: Flags): string[] {
  return Object.keys({ ...a, ...b }).filter((flag) => a[flag] !== b[flag]);
}

function toArgs(flags: Flags): string[] {
  return Object.entries(flags).flatMap(([flag, value]) => (value === "" ? [flag] : [flag, value]));
}
