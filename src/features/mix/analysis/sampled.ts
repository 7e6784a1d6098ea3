/** The mix of a profile: each basic block's time, spread evenly over its instructions. */
import { InputError, WorkError } from "../../../system/errors.ts";
import type { Warning } from "../../../system/events.ts";
import { MIB } from "../../../system/units.ts";
import type { Binary, Hit, Profile, ProfilePhase, Weighed } from "../../profile/stacks/profile.ts";
import type { Target } from "../../../system/target/target.ts";
import { fileName } from "./code-file.ts";

import { basicBlocks } from "./flow.ts";
import { type Fault, type HotFunction, hotFunctions } from "./hot-code.ts";
import type { Instruction } from "./instruction.ts";
import type { Coverage, Mixed, MixRequest } from "./mix.ts";
import { matchNames, noSuchFunction } from "./names.ts";
import { readRanges } from "./ranges.ts";
import { type Routine, routineOf } from "./routine.ts";
import { coverageWarnings, faultWarnings } from "./sampled-doubts.ts";
import { type SampledTime, sampledTime } from "./sampled-time.ts";
import { summarise } from "./summary.ts";
import { inWorkshop, type Workshop } from "./workshop.ts";

export interface SampledRequest extends MixRequest {
  /** Default: all but loading. */
  phases?: readonly ProfilePhase[] | undefined;
  /** ISO 8601. A file with no build id that was written later is taken to have changed. */
  recordedAt?: string | undefined;
}

/** The hottest functions are read until they hold this much of the time, or are this many. */
const [ENOUGH, MAX_FUNCTIONS] = [0.998, 100];
/** objdump reads a whole file for each range, so in one as large as Node a function needs this share. */
const [LARGE_BYTES, LEAST_IN_LARGE] = [32 * MIB, 0.005];
/** A file with less of the time than this is not opened. */
const NEGLIGIBLE = 0.0005;

export function sampledMix(
  target: Target,
  profile: Profile,
  request: SampledRequest = {},
): Promise<Mixed> {
  return inWorkshop(target, request, (workshop) => mixOf(workshop, profile, request));
}

async function mixOf(
  workshop: Workshop,
  profile: Profile,
  request: SampledRequest,
): Promise<Mixed> {
  const { target, toolFor } = workshop;
  const { functions = [], signal, onEvent } = request;
  if (profile.binaries.length === 0) {
    const message = "This profile has no addresses that can be traced to files.";
    const fix =
      "Record one with perf, as `llamatach profile` does on Linux, or import a perf.data.";
    throw new InputError("no-addresses", message, fix);
  }
  onEvent?.({ type: "status", message: "Disassembling the hot functions" });
  const time = sampledTime(profile, request.phases);
  const { asked, warnings } = await askedFunctions(target, profile, time, request);
  const hot = hottest(asked);
  const files = [...new Set(hot.map(({ file }) => file))];
  const [first] = files;
  if (!first) {
    const message = "No sample of this profile is of work in a file that can be disassembled.";
    const fix =
      "It holds only waiting, loading, the kernel or generated code. Record a longer run on the CPU.";
    throw new WorkError("nothing-to-mix", message, fix);
  }
  const spreads = files.map(async (file) => {
    const own = hot.filter((one) => one.file === file);
    const read = await readRanges({ tool: await toolFor(file), file, bare: true, signal }, own);
    return own.map((one, index) => spread(one, read[index] ?? []));
  });
  const routines = (await Promise.all(spreads)).flat();
  const covered = routines.reduce((sum, { tally }) => sum + tally.total, 0);
  if (covered === 0) {
    const message = `No sample lies on an instruction of ${first.name}.`;
    throw new WorkError("nothing-to-mix", message, "The file may have changed. Record again.");
  }
  const samples = Math.round(hot.reduce((sum, one) => sum + one.samples, 0));
  const coverage = coverageOf(
    time,
    samples,
    covered,
    functions.length > 0 ? weightOf(asked) : null,
  );
  const facts = { basis: "sampled", architecture: first.architecture, coverage } as const;
  const mixed = await summarise(workshop, routines, facts, request);
  return { ...mixed, warnings: [...warnings, ...coverageWarnings(coverage), ...mixed.warnings] };
}

async function askedFunctions(
  target: Target,
  { binaries, frames }: Profile,
  time: SampledTime,
  { functions = [], recordedAt }: SampledRequest,
): Promise<{ asked: HotFunction[]; warnings: Warning[] }> {
  // A function that is asked for by name is shown even if all it does is wait.
  const kept = (hit: Hit): Hit | [] => {
    const share = functions.length > 0 ? Number(time.inAskedPhase(hit)) : time.workShare(hit);
    return share > 0 ? { ...hit, samples: hit.samples * share, weight: hit.weight * share } : [];
  };
  const working = binaries.map((one): Binary => ({ ...one, hits: one.hits.flatMap(kept) }));
  const total = weightOf(working.flatMap(({ hits }) => hits));
  const faults: { name: string; fault: Fault; share: number }[] = [];
  const traced = await Promise.all(
    working.map(async (binary) => {
      const share = weightOf(binary.hits) / total;
      if (!(share > (functions.length > 0 ? 0 : NEGLIGIBLE))) return [];
      const found = await hotFunctions(target, binary, frames, recordedAt);
      if (typeof found !== "string") return found;
      faults.push({ name: fileName(binary.path), fault: found, share });
      return [];
    }),
  );
  const warnings = faultWarnings(faults);
  const all = traced.flat().sort((a, b) => b.weight - a.weight);
  if (functions.length === 0) return { asked: all, warnings };
  const names = all.map(({ name }) => name);
  const matched = matchNames(functions, names);
  if (matched.size === 0) throw noSuchFunction(functions, names, "with samples");
  return { asked: all.filter(({ name }) => matched.has(name)), warnings };
}

function weightOf(items: readonly Weighed[]): number {
  return items.reduce((sum, { weight }) => sum + weight, 0);
}

function hottest(sorted: readonly HotFunction[]): HotFunction[] {
  const total = weightOf(sorted);
  let wanting = ENOUGH * total;
  const affordable = sorted.filter(({ file, weight }) => {
    const large = file.elf?.segments.some(
      ({ offset, start, end }) => offset + end - start > LARGE_BYTES,
    );
    return !large || weight >= LEAST_IN_LARGE * total;
  });
  return affordable.slice(0, MAX_FUNCTIONS).filter(({ weight }) => {
    wanting -= weight;
    return wanting + weight > 0;
  });
}

/** A sample lands just after the slow instruction, so it speaks only for its block. */
function spread({ name, file, hits }: HotFunction, code: Instruction[]): Routine {
  const weights = code.map(() => 0);
  for (const { start, end } of basicBlocks(code)) {
    const block = code.slice(start, end);
    const weight = block.reduce((sum, { address }) => sum + (hits.get(address) ?? 0), 0);
    weights.fill(weight / block.length, start, end);
  }
  return routineOf(name, file, code, weights);
}

/** `named` is the weight of the functions asked for, if any were. */
function coverageOf(
  { total, waiting, loading, unasked }: SampledTime,
  samples: number,
  covered: number,
  named: number | null,
): Coverage {
  const parts =
    named === null
      ? { waiting, loading, unasked }
      : { waiting: 0, loading: 0, unasked: total - named };
  const share = (weight: number): number => {
    const part = Math.min(1, weight / total);
    return part < 1e-9 ? 0 : part;
  };
  return {
    samples,
    covered: share(covered),
    waiting: share(parts.waiting),
    loading: share(parts.loading),
    unasked: share(parts.unasked),
    unread: share(total - covered - parts.waiting - parts.loading - parts.unasked),
  };
}
