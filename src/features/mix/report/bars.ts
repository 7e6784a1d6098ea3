import { CLASSES, type InstructionClass } from "../instructions/classes.ts";
import type { Mix, Shares } from "../shares/shares.ts";
import type { Block } from "../../../report/document/document.ts";
import { classLabel, unitOf } from "./wording.ts";

/** Scalar work is warm, memory is blue, and vectors are green to violet: darker as they widen. */
const COLOURS: Readonly<Record<InstructionClass, string>> = {
  integer: "#f5c26b",
  "scalar-float": "#ef7f7f",
  load: "#6aa5f0",
  store: "#b9d6fb",
  branch: "#b99672",
  sse: "#d5dd7a",
  "avx-128": "#aee8e4",
  "avx-256": "#55c2c9",
  "avx2-128": "#b4e3a8",
  "avx2-256": "#62bf7b",
  "avx512-128": "#e6daf9",
  "avx512-256": "#cdb4f1",
  "avx512-512": "#ab84e3",
  "avx512-mask": "#b7b0d6",
  "vnni-128": "#f9d3e9",
  "vnni-256": "#f0a3d0",
  "vnni-512": "#d873b4",
  amx: "#b3b545",
  neon: "#62bf7b",
  dotprod: "#55c2c9",
  i8mm: "#f0a3d0",
  sve: "#ab84e3",
  sme: "#b3b545",
  other: "#c3c9d1",
  unknown: "#8492a6",
};

export function stackedBars(
  title: string,
  { basis }: Pick<Mix, "basis">,
  rows: readonly { label: string; shares: Shares }[],
): Block {
  return {
    type: "shares",
    title,
    caption: `Basis: ${basis}.`,
    axisLabel: `Share of ${unitOf({ basis })}`,
    classes: CLASSES.map((name) => ({ label: classLabel(name), colour: COLOURS[name] })),
    rows: rows.map(({ label, shares }) => ({
      label,
      shares: CLASSES.map((name) => shares.classes[name] ?? 0),
    })),
  };
}
