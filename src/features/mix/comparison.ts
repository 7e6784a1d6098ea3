/** Holds one mix against another. */
import type { Warning } from "../../system/events.ts";
import { CLASSES, type InstructionClass } from "./instructions/classes.ts";
import { type Basis, type Mix, sharedBasis } from "./shares/shares.ts";
import type { Comparison } from "../../measure/stats/comparison.ts";
import type { Side } from "../../runs/gate/judgement.ts";
import type { MixRun } from "./kind.ts";
import { FORMAT } from "../../runs/run.ts";

export interface MixSide extends Side, Pick<MixRun, "subject" | "tokensPerSecond"> {
  /** Without its functions and loops. */
  mix: Mix;
}

/** What `compare` gives for two mixes. It is not stored. */
export interface MixComparison {
  format: typeof FORMAT;
  kind: "compare";
  of: "mix";
  basis: Basis;
  base: MixSide;
  other: MixSide;
  /** Tokens per second, if both have it. One run of each proves nothing, so it has no interval. */
  rows: (Comparison & { name: string; base: number; other: number })[];
  /** The share of each class on each side. */
  classes: { name: InstructionClass; base: number; other: number }[];
  warnings: Warning[];
}

interface NamedMix {
  /** As the user gave it. */
  name: string;
  run: MixRun;
}

/** Throws an `InputError` if their bases differ. */
export function compareMixes(base: NamedMix, other: NamedMix): MixComparison {
  const basis = sharedBasis([base, other].map(({ name, run }) => ({ name, basis: run.basis })));
  const [before, after] = [base.run.tokensPerSecond, other.run.tokensPerSecond];
  const unproven = { low: null, high: null, verdict: "inconclusive" } as const;
  return {
    format: FORMAT,
    kind: "compare",
    of: "mix",
    basis,
    base: sideOf(base),
    other: sideOf(other),
    rows:
      before && after
        ? [{ name: "tg", base: before, other: after, ratio: after / before, ...unproven }]
        : [],
    classes: CLASSES.map((name) => ({
      name,
      base: base.run.classes[name] ?? 0,
      other: other.run.classes[name] ?? 0,
    })).filter((row) => row.base > 0 || row.other > 0),
    warnings: [...mismatches(base.run, other.run), ...[base, other].flatMap(ownWarnings)],
  };
}

function sideOf({ name, run }: NamedMix): MixSide {
  const { id, createdAt, subject, tokensPerSecond, basis, architecture, coverage, sveBits } = run;
  const { classes, arithmetic, vectorShare, instructions } = run;
  const shares = { classes, arithmetic, vectorShare, instructions };
  const mix = { basis, architecture, ...shares, functions: [], loops: [], coverage, sveBits };
  return { name, id, createdAt, subject, tokensPerSecond, mix };
}

function ownWarnings({ name, run }: NamedMix): Warning[] {
  return run.warnings.map(({ id, message }) => ({ id, message: `Of ${name}: ${message}` }));
}

function mismatches(base: MixRun, other: MixRun): Warning[] {
  const timed = base.basis === "sampled" || base.basis === "counted";
  const facts: [what: string, read: (run: MixRun) => string | null | undefined][] = [
    ["architectures", (run) => run.architecture],
    ["functions", (run) => run.only.join(", ") || "the whole program"],
    ["models", (run) => run.model && `${run.model.name} ${run.model.quant}`],
    ["CPUs", (run) => (timed ? run.hardware.cpu.name : null)],
    ["SVE lengths", (run) => (run.sveBits === null ? null : `${run.sveBits} bits`)],
  ];
  return facts.flatMap(([what, read]) => {
    const [one, two] = [read(base), read(other)];
    const message = `They are of different ${what}: ${one}, and ${two}.`;
    return one && two && one !== two ? { id: "mixes-differ", message } : [];
  });
}
