/** The benchmarks of one library, in full and in short. */
import type { StoredBenchmark, MicrobenchRun } from "../record.ts";
import { byGroup, figureName, partsOf, sizeLabel } from "../benchmarks/names.ts";
import type { Place } from "../worker/protocol.ts";
import { type Block, plainTable, type Table } from "../../../report/document/document.ts";
import { errorLabel, giga, marginLabel, time } from "./wording.ts";

type Column = [heading: string, group: string, place: Place];

const OVERVIEW: readonly Column[] = [
  ["Dequantise", "dequant_", "cache"],
  ["Quantise", "quantize", "cache"],
  ["vec_dot", "vec_dot", "cache"],
  ["vec_dot, memory", "vec_dot", "memory"],
];

/** So many fit a terminal beside the longest name. */
const VARIANTS_IN_TABLE = 4;

/** Where a page shows the benchmark. */
export function anchorOf(benchmark: StoredBenchmark): string {
  return figureName(benchmark).replace(/\W/g, "-");
}

/** A table for each group. */
export function groupTables(benchmarks: readonly StoredBenchmark[]): Table[] {
  return byGroup(benchmarks.map(({ name }) => name)).map(([group]) => ({
    type: "table",
    heading: [group, "Size", "In", "Time", "95%", "Gelem/s", "GB/s", "Error"],
    align: "lrlrrrrr",
    rows: benchmarks
      .filter(({ name }) => partsOf(name).group === group)
      .map((one) => ({
        link: anchorOf(one),
        cells: [
          partsOf(one.name).format + (one.layout ? "*" : ""),
          sizeLabel(one.shape),
          one.place,
          time(one.median),
          marginLabel(one),
          giga(one.elementsPerSecond),
          giga(one.bytesPerSecond),
          errorLabel(one.error),
        ],
      })),
  }));
}

/** A row for each format, the smallest first: its accuracy beside its speeds. */
export function overviewTable(
  benchmarks: readonly StoredBenchmark[],
  formats: MicrobenchRun["formats"],
): Table {
  const isIn = ([, group, place]: Column, one: StoredBenchmark): boolean =>
    one.name.startsWith(group) && one.place === place;
  const columns = OVERVIEW.filter((column) => benchmarks.some((one) => isIn(column, one)));
  const rows = formats
    .toSorted((a, b) => a.bitsPerWeight - b.bitsPerWeight)
    .flatMap(({ name, bitsPerWeight }) => {
      const own = benchmarks.filter((one) => partsOf(one.name).format === name);
      const found = columns.map((column) => own.find((one) => isIn(column, one)));
      const first = found.find(Boolean);
      if (!first) return [];
      const speeds = found.map((one) => (one ? giga(one.elementsPerSecond) : "-"));
      return { cells: [name, bitsPerWeight.toFixed(2), errorLabel(first.error), ...speeds] };
    });
  const heading = ["Format", "Bits", "Error", ...columns.map(([title]) => title)];
  return { type: "table", heading, align: "l".padEnd(heading.length, "r"), rows };
}

/** The speeds of a race side by side, with a column for each variant. */
export function variantTables({ race, benchmarks }: MicrobenchRun): Block[] {
  if (race.length === 0) return [];
  const variants = [...new Set(benchmarks.map(({ variant }) => variant))];
  const names = [...new Set(benchmarks.map(figureName))];
  const speeds = new Map(
    benchmarks.map((one) => [`${figureName(one)} ${one.variant}`, giga(one.elementsPerSecond)]),
  );
  return Array.from({ length: Math.ceil(variants.length / VARIANTS_IN_TABLE) }, (_, at) => {
    const some = variants.slice(at * VARIANTS_IN_TABLE, (at + 1) * VARIANTS_IN_TABLE);
    const rows = names.map((name) => [
      name,
      ...some.map((one) => speeds.get(`${name} ${one}`) ?? "-"),
    ]);
    return plainTable(["Gelem/s", ...some], "l".padEnd(1 + some.length, "r"), rows);
  });
}
