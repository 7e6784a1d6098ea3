/** What a run comes to, in sentences. */
import type { Warning } from "../../../system/events.ts";
import { counted, someOf } from "../../../system/wording.ts";
import type { StoredBenchmark, MicrobenchRun } from "../record.ts";
import { byGroup, figureName, partsOf, sizeLabel } from "../benchmarks/names.ts";
import { PLACES } from "../worker/protocol.ts";
import { geometricMean } from "../../../measure/stats/estimate.ts";
import type { Row } from "../../../measure/stats/row.ts";
import { type Block, fieldList, plainTable } from "../../../report/document/document.ts";
import { times } from "../../../report/wording.ts";
import { giga, libraryLabel, outlierLabel, time } from "./wording.ts";
import { groupBy } from "../../../system/group-by.ts";

/** Of `vec_dot` if it was timed, since inference runs that, and else of the first group. */
export function fastestSentence(benchmarks: readonly StoredBenchmark[]): string {
  const groups = byGroup(benchmarks.map(({ name }) => name)).map(([group]) => group);
  const group = groups.includes("vec_dot") ? "vec_dot" : groups[0];
  const parts = PLACES.flatMap((place) => {
    const [best, ...rest] = benchmarks
      .filter((one) => partsOf(one.name).group === group && one.place === place)
      .sort((a, b) => b.elementsPerSecond - a.elementsPerSecond);
    if (!best) return [];
    const where = place === "cache" ? "in the cache" : "from memory";
    const others = rest.filter(({ name }) => name !== best.name);
    if (others.length === 0)
      return `${best.name} takes ${time(best.median)} for ${sizeLabel(best.shape)} elements ${where}.`;
    const tied = new Set(others.filter((one) => overlaps(best, one)).map(({ name }) => name));
    const doubt = tied.size > 0 ? `, with ${counted(tied.size, "other")} within the noise` : "";
    return `Fastest ${group} ${where}: ${partsOf(best.name).format} at ${giga(best.elementsPerSecond)} Gelem/s${doubt}.`;
  });
  return parts.join(" ") || "No benchmark gave a time.";
}

function overlaps(best: StoredBenchmark, other: StoredBenchmark): boolean {
  return (other.low ?? 0) / other.size <= (best.high ?? Infinity) / best.size;
}

/** The benchmarks that fail the gate, by group. */
export function regressedFields(rows: readonly Row[]): Block {
  const names = rows.flatMap(({ name, outcome }) =>
    outcome === "regressed" ? name.replace(/ .*/, "") : [],
  );
  return fieldList(byGroup(names).map(([group, formats]) => [group, formats.join(" ")]));
}

export function verdictCounts(rows: readonly Row[]): string {
  const count = (verdict: Row["verdict"]): number => countOf(rows, verdict);
  const open = rows.filter(
    ({ verdict, outcome }) => verdict === "inconclusive" && outcome !== "passed",
  );
  const held = rows.length - count("faster") - count("slower") - open.length;
  return `Of ${counted(rows.length, "figure")}: ${count("faster")} faster, ${count("slower")} slower, ${held} with no regression, ${open.length} inconclusive.`;
}

/** Each variant against the first, over all the benchmarks. */
export function raceTable({ race, libraries }: MicrobenchRun): Block {
  const [first, ...others] = libraries.filter(({ failure }) => !failure);
  const rows = others.flatMap(({ variant }) => {
    const own = race.filter(({ name }) => libraries.length === 2 || name.endsWith(` ${variant}`));
    if (own.length === 0) return [];
    const ratios = own.map(({ ratio }) => ratio);
    const range = `${times(Math.min(...ratios))} to ${times(Math.max(...ratios))}`;
    const counts = [countOf(own, "faster"), countOf(own, "slower")].map(String);
    return [[variant, times(geometricMean(ratios)), range, ...counts]];
  });
  const heading = ["Mean ratio", "Least to most", "Faster in", "Slower in"];
  return plainTable([`Against ${first?.variant}`, ...heading], "lrrrr", rows);
}

function countOf(rows: readonly Row[], wanted: Row["verdict"]): number {
  return rows.filter(({ verdict }) => verdict === wanted).length;
}

export function methodNote({ benchmarks, runs, threads, unfit }: MicrobenchRun): string {
  const samples = benchmarks.reduce((sum, one) => sum + one.samples.length, 0);
  const outliers = outlierLabel(benchmarks.map((one) => one.outliers));
  const again = new Set(benchmarks.filter(({ remeasured }) => remeasured > 0).map(figureName)).size;
  const notes = [
    `Medians of ${runs} processes${threads > 1 ? `, with ${threads} threads in graphs` : ", on one thread"}. Error is what a round trip loses.`,
    outliers && `Outliers among ${samples} samples: ${outliers}.`,
    again > 0 && `${counted(again, "benchmark")} looked slower, and got more.`,
    unfit.length > 0 && `This CPU cannot run ${unfit.join(", ")}.`,
  ];
  return notes.filter(Boolean).join(" ");
}

const ROPE_SHAPE = "rope: head size x heads x tokens.";
const SHAPES: Readonly<Record<string, string>> = {
  matmul: "matmul: columns x rows x tokens.",
  mul_mat_id: "mul_mat_id: columns x rows x experts x experts used x tokens.",
  flash_attn: "flash_attn: key size x value size x heads x cache heads x cells x tokens.",
  rope: ROPE_SHAPE,
  rope_neox: ROPE_SHAPE,
};

/** What the marks and the longer sizes mean. */
export function layoutNote(benchmarks: readonly StoredBenchmark[]): string {
  const layouts = [...new Set(benchmarks.flatMap(({ layout }) => layout ?? []))];
  const shapes = benchmarks.flatMap(({ name }) => SHAPES[partsOf(name).group] ?? []);
  return [
    ...(layouts.length > 0
      ? [`* Its weights are rearranged as llama.cpp would (${layouts.join(", ")}).`]
      : []),
    ...new Set(shapes),
  ].join("\n");
}

/** One for each reason. */
export function absenceNotes(absent: MicrobenchRun["absent"]): string[] {
  return [...groupBy(absent, ({ reason }) => reason)].map(([reason, own]) => {
    const groups = byGroup(own.map(({ name }) => name));
    const names = groups.map(([group, formats]) => `${group}/${formats.join(" ")}`);
    return `Absent, since ${reason}: ${names.join("; ")}.`;
  });
}

/** The run's own, after one for each way in which something failed. */
export function allWarnings(run: MicrobenchRun): Warning[] {
  const lost = groupBy(
    run.failed,
    (one) => `${run.libraries.length > 1 ? ` in ${libraryLabel(one, run)}` : ""}. ${one.message}`,
  );
  const messages = [
    ...run.libraries.flatMap((one) =>
      one.failure ? `${libraryLabel(one, run)} did not load. ${one.failure.message}` : [],
    ),
    ...[...lost].map(([cause, own]) => `No time for ${someOf(own.map(figureName))}${cause}`),
  ];
  return [...messages.map((message) => ({ id: "kernel-failed", message })), ...run.warnings];
}
