import { grouped } from "../../../system/wording.ts";
import type { LabRun, VariantResult } from "../kind.ts";
import {
  type Chart,
  type ChartRow,
  chartList,
  type Document,
  fieldList,
  section,
} from "../../../report/document/document.ts";
import { answerBlocks, leadOf } from "./answer.ts";
import { FAULT_WORDS } from "./faults.ts";
import { limitTable } from "./tables.ts";
import { sideBySide } from "../../mix/index.ts";
import { studyDocument } from "../../../report/sections/identity.ts";
import { speed } from "../../../report/wording.ts";

export function labDocument(run: LabRun): Document {
  const { variants, emulated } = run;
  const mixes = variants.flatMap(({ name, mix, tokensPerSecond }) =>
    mix ? { label: name, mix, tokensPerSecond } : [],
  );
  return studyDocument(run, [
    section(null, [
      leadOf(run),
      chartList([emulated ? countChart(run) : speedChart(run)]),
      ...answerBlocks(run),
    ]),
    sideBySide("Instruction mix", mixes),
    section("Roofline", [limitTable(run)]),
    section("Build", [
      fieldList([
        ["Compiler", run.compiler],
        ["For", `${run.arch}${emulated ? ", run in qemu" : ""}`],
        ["SVE", emulated && mixes[0]?.mix.sveBits ? `${mixes[0].mix.sveBits} bits` : null],
        ["Weights", run.weights],
      ]),
    ]),
  ]);
}

function speedChart({ variants }: LabRun): Chart {
  const limited = variants.some(({ roofline }) => roofline?.limitTokensPerSecond);
  return {
    title: "Generation speed",
    caption: "Higher is better.",
    rowsLabel: "Variant",
    axisLabel: "Tokens per second",
    scale: "linear",
    rows: variants.map((variant) => {
      const { tokensPerSecond, roofline } = variant;
      const tick = roofline?.limitTokensPerSecond ?? null;
      return { ...barRow(variant, tokensPerSecond, speed(tokensPerSecond)), tick };
    }),
    legend: [
      { mark: "bar", tone: "accent", label: "Median" },
      ...(limited ? [{ mark: "tick", tone: "plain", label: "Roofline" } as const] : []),
    ],
  };
}

function countChart({ variants }: LabRun): Chart {
  return {
    title: "Executed instructions",
    caption: "Fewer instructions are not always less time.",
    rowsLabel: "Variant",
    axisLabel: "Thousands of instructions a token",
    scale: "linear",
    rows: variants.map((variant) => {
      const count = variant.instructionsPerToken;
      const text = count === null ? "not counted" : grouped(count);
      return barRow(variant, count && count / 1000, text);
    }),
    legend: [],
  };
}

function barRow({ name, fault }: VariantResult, value: number | null, text: string): ChartRow {
  if (fault) return { label: name, text: FAULT_WORDS[fault.kind], tone: "bad" };
  const bars = value === null ? [] : [{ value, tone: "accent" as const }];
  return { label: name, text, tone: "accent", bars };
}
