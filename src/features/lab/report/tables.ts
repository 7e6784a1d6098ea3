/** The tables of a comparison, each with the note that it needs. */

import { formatBytes } from "../../../system/units.ts";
import { counted, grouped, wholePercent } from "../../../system/wording.ts";
import { SCALAR } from "../sources/recipe.ts";
import type { LabRun, VariantResult } from "../kind.ts";
import { entriesOf, type Mix } from "../../mix/index.ts";
import type { Comparison } from "../../../measure/stats/comparison.ts";
import { type Block, note, plainTable, type Table } from "../../../report/document/document.ts";
import { formatBandwidth, limitShare } from "../../../report/roofline.ts";
import { ratioInterval, speed, speedInterval, times } from "../../../report/wording.ts";
import { FAULT_WORDS } from "./faults.ts";

const BASES: Readonly<Record<Mix["basis"], string>> = {
  sampled: "sampled, so by time",
  static: "static: those of each kernel's code, however often it runs",
  emulated: "emulated: the shares are of the instructions executed for one token",
  counted: "counted by the CPU",
};
const CAVEATS = {
  "partly-cached": "The CPU's cache may keep a part of the weights, which would raise the limit.",
  disturbed: "Other programs ran while RAM was timed, so the true limit may be higher.",
  exceeded: "A speed is over it, so the bandwidth varies, as on a shared host.",
  "fits-cache": "Weights that fit in the CPU's cache have no roofline.",
} as const;

export function speedTable({ variants }: LabRun): Table {
  return {
    type: "table",
    heading: ["Variant", "Tokens/s", "95% interval", "Speed-up", "95% interval", "Roofline"],
    align: "lrrrrr",
    rows: variants.map((variant) => {
      const { name, speed: summary, speedUp, roofline } = variant;
      if (!summary) return faultRow(variant, 6);
      const over = roofline?.limitTokensPerSecond ? "over" : "-";
      const share = typeof roofline?.share === "number" ? limitShare(roofline.share) : over;
      const ratio = speedUp ? [times(speedUp.ratio), bounds(speedUp)] : ["-", "-"];
      return { cells: [name, speed(summary.median), speedInterval(summary), ...ratio, share] };
    }),
  };
}

export function countTable({ variants }: LabRun): Table {
  const scalar = variants.find(({ name }) => name === SCALAR)?.instructionsPerToken;
  return {
    type: "table",
    heading: ["Variant", "Check", "Instructions a token", "Of the scalar's"],
    align: "llrr",
    rows: variants.map((variant) => {
      const { name, fault, instructionsPerToken: count } = variant;
      if (fault) return faultRow(variant, 4);
      const share = count && scalar ? limitShare(count / scalar) : "-";
      return { cells: [name, "right", count === null ? "-" : grouped(count), share] };
    }),
  };
}

export function hotspotBlocks({ variants }: LabRun): (Block | null)[] {
  const known = variants.filter(({ hotspot, mix }) => hotspot ?? mix);
  const basis = known.find(({ mix }) => mix)?.mix?.basis;
  const rows = known.map(({ name, hotspot, mix }) => {
    const shares = [hotspot?.share, mix?.vectorShare].map(whole);
    return [name, hotspot?.name ?? "-", ...shares, mainClasses(mix)];
  });
  const table = plainTable(["Variant", "Hotspot", "Share", "Vector", "Mix"], "lsrrl", rows);
  const text = `Vector is the share of the arithmetic. The mixes are ${BASES[basis ?? "sampled"]}.`;
  return [table, note(basis && text)];
}

/** How the speeds were taken, and what the roofline is. */
export function speedNote({ variants, tokens, threads, weights }: LabRun): Block | null {
  const timed = variants.filter(({ speed: summary }) => summary);
  if (timed.length === 0) return null;
  const runs = counted(timed[0]?.speed?.samples.length ?? 0, "run");
  const fewer = timed
    .filter((one) => one.tokens !== tokens)
    .map((one) => `${one.tokens} for ${one.name}`);
  const lengths = `${counted(tokens, "token")}${fewer.length > 0 ? ` (${fewer.join(", ")})` : ""}`;
  const how = `Medians of ${runs} of ${lengths}, with ${weights} on ${counted(threads, "thread")}.`;
  const rooflines = timed.flatMap(({ roofline }) => roofline ?? []);
  const ram = rooflines.flatMap(({ ceilings }) => ceilings)[0];
  const limit = ram && `The roofline is what RAM allows at ${formatBandwidth(ram.bytesPerSecond)}.`;
  const caveats = rooflines.map(({ caveat, unknown }) =>
    unknown ? `The roofline is unknown. ${unknown}` : caveat && CAVEATS[caveat],
  );
  return note([how, limit, ...new Set(caveats)].filter(Boolean).join(" "));
}

export function limitTable({ variants }: LabRun): Block {
  const rows = variants.flatMap(({ name, summary, roofline }) =>
    roofline
      ? [[name, summary, formatBytes(roofline.bytesPerToken), speed(roofline.limitTokensPerSecond)]]
      : [],
  );
  const heading = ["Variant", "What it is", "Read for a token", "Limit in tokens/s"];
  return plainTable(heading, "llrr", rows);
}

function faultRow({ name, fault }: VariantResult, columns: number): Table["rows"][number] {
  const rest = Array.from({ length: columns - 2 }, () => "-");
  return { cells: [name, fault ? FAULT_WORDS[fault.kind] : "-", ...rest], tone: "bad" };
}

function bounds(comparison: Comparison): string {
  return comparison.low === null ? "-" : ratioInterval(comparison).replace("95% interval ", "");
}

function mainClasses(mix: Mix | null): string {
  const largest = entriesOf(mix?.classes ?? {}).sort(([, a], [, b]) => b - a);
  const shown = largest.slice(0, 2).map(([name, share]) => `${name} ${whole(share)}`);
  return shown.join(", ") || "-";
}

function whole(share: number | null | undefined): string {
  return typeof share === "number" ? wholePercent(share) : "-";
}
