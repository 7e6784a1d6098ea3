/** The mix that an Arm core's own counters give. */
import { InputError } from "../../../system/errors.ts";
import type { Warning } from "../../../system/events.ts";
import { percent } from "../../../system/wording.ts";
import type { CounterReport } from "../../profile/index.ts";
import { type InstructionClass, kind } from "../instructions/classes.ts";
import type { MixResult } from "../shares/shares.ts";
import { ClassWeights } from "../shares/class-weights.ts";

/** Arm's common events, by their numbers and perf's names. `null` is every instruction. */
const EVENTS: readonly [code: number, name: string, counts: InstructionClass | null][] = [
  [0x1b, "inst_spec", null],
  [0x70, "ld_spec", "load"],
  [0x71, "st_spec", "store"],
  [0x73, "dp_spec", "integer"],
  [0x74, "ase_spec", "neon"],
  [0x75, "vfp_spec", "scalar-float"],
  [0x78, "br_immed_spec", "branch"],
  [0x7a, "br_indirect_spec", "branch"],
  [0x8006, "sve_inst_spec", "sve"],
];
/** Counters that took turns disagree by a little. */
const TOLERATED_EXCESS = 0.05;

/** By number, since perf has names only for the cores that it knows. */
export function armEvents(sve: boolean): string[] {
  return EVENTS.flatMap(([code, , counts]) =>
    sve || counts !== "sve" ? `r${code.toString(16)}` : [],
  );
}

/** The reports are summed. One with no SVE event is taken to be of a core without SVE. */
export function countedMix(reports: readonly CounterReport[]): MixResult {
  const counters = reports.flatMap((report) => report.counters);
  const counts = new Map<InstructionClass | null, number>();
  let running = 1;
  for (const [code, name, counted] of EVENTS) {
    const spelling = new RegExp(`^(?:${name}|(?:r|r0x|event=0x)0*${code.toString(16)})$`, "i");
    const own = counters.filter((counter) => spelling.test(counter.name));
    if (own.length === 0 && counted === "sve") continue;
    const failed = own.find(({ value }) => value === null);
    if (own.length === 0 || failed) throw uncounted(name, failed?.reason ?? "it was not asked for");
    for (const { value, runningShare } of own) {
      counts.set(counted, (counts.get(counted) ?? 0) + (value ?? 0));
      running = Math.min(running, runningShare ?? 1);
    }
  }
  const all = counts.get(null) ?? 0;
  const classed = [...counts.values()].reduce((sum, count) => sum + count, -all);
  if (all === 0 || classed === 0) throw uncounted(all ? "ld_spec" : "inst_spec", "it stayed at 0");
  // An SVE load or store counts under both of its events, and here it is a load or a store.
  const twice = Math.min(Math.max(0, classed - all), counts.get("sve") ?? 0);
  const byClass = new ClassWeights();
  for (const [name, count] of counts) {
    if (name === null) byClass.add(kind("other"), Math.max(0, all - classed));
    else {
      const arithmetic = ["neon", "sve", "scalar-float"].includes(name);
      byClass.add(kind(name, arithmetic), name === "sve" ? count - twice : count);
    }
  }
  const shares = { ...byClass.shares(true), instructions: all };
  const facts = { functions: [], loops: [], coverage: null, sveBits: null };
  return {
    mix: { basis: "counted", architecture: "aarch64", ...shares, ...facts },
    warnings: counterWarnings(byClass.total / all - 1, running),
  };
}

function uncounted(name: string, reason: string): InputError {
  const message = `A counted mix needs Arm's event ${name.toUpperCase()}, and there is no count of it: ${reason}.`;
  const fix = `Use --basis sampled, which needs no counters. On a core that has them, this counts all that is needed:\n  perf stat -e ${armEvents(true).join(",")} COMMAND`;
  return new InputError("no-counters", message, fix);
}

function counterWarnings(excess: number, running: number): Warning[] {
  const turns = `The core has too few counters for all the events, so each ran for as little as ${percent(Math.min(running, 0.999))} of the time, and its count is perf's estimate.`;
  const over = `The events sum to ${percent(excess)} more than all instructions, and were scaled down to fit.`;
  return [
    ...(running < 1 ? [{ id: "counters-shared", message: turns }] : []),
    ...(excess > TOLERATED_EXCESS ? [{ id: "counters-disagree", message: over }] : []),
  ];
}
