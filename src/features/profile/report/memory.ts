import { formatBytes } from "../../../system/units.ts";
import { grouped } from "../../../system/wording.ts";
import type { HeapReport, HeapSite } from "../data/heap-report.ts";
import type { ProfileRun } from "../kind.ts";
import { listed, type Table } from "../../../report/document/document.ts";
import { clip } from "../../../report/layout.ts";
import { LONGEST_NAME } from "./tables.ts";

export function memoryFields(run: ProfileRun): [label: string, value: string | null][] {
  const { peakResidentBytes, heap, generationHeap, recorder } = run;
  const unknown = recorder && "the peak resident size could not be read";
  const perToken = generationHeap?.allocationsPerToken;
  return [
    [
      "Memory",
      peakResidentBytes === null
        ? unknown
        : `${formatBytes(peakResidentBytes)} resident at the peak`,
    ],
    ["Heap", heap && `${heapFigures(heap)}. Mapped files, such as weights, are not in the heap`],
    [
      "A token",
      perToken === undefined
        ? null
        : `${perToken >= 100 ? grouped(perToken) : perToken.toFixed(1)} allocations for each one generated`,
    ],
  ];
}

/** The leaders by their number of allocations, and by what they held at the peak. */
export function siteTables({ heap, generationHeap }: ProfileRun, most: number): Table[] {
  const byPeak = (heap?.sites ?? [])
    .filter(({ peakBytes }) => peakBytes)
    .sort((a, b) => (b.peakBytes ?? 0) - (a.peakBytes ?? 0));
  const counted = (report: HeapReport | null | undefined): HeapSite[] =>
    report?.sites.slice(0, most) ?? [];
  const leaders = new Set([...counted(heap), ...byPeak.slice(0, Math.ceil(most / 2))]);
  return [
    siteTable("Call site, while generating", counted(generationHeap?.report)),
    siteTable(generationHeap ? "Call site, in the whole run" : "Call site", [...leaders]),
  ];
}

function siteTable(heading: string, sites: readonly HeapSite[]): Table {
  const figure = (value: number | null, show: (value: number) => string): string =>
    value === null ? "-" : show(value);
  return {
    type: "table",
    heading: [heading, "Allocations", "Temporary", "At the peak"],
    align: "srrr",
    rows: sites.map(({ name, location, allocations, temporaryAllocations, peakBytes }) => ({
      cells: [
        clip(name, LONGEST_NAME) + (location ? ` (${location.replace(/^.*\//, "")})` : ""),
        figure(allocations, grouped),
        figure(temporaryAllocations, grouped),
        figure(peakBytes, formatBytes),
      ],
    })),
  };
}

function heapFigures(heap: HeapReport): string {
  const { allocations, temporaryAllocations, peakBytes, leakedBytes } = heap;
  return listed([
    `${grouped(allocations)} allocations`,
    temporaryAllocations !== null && `${grouped(temporaryAllocations)} of them temporary`,
    peakBytes !== null && `${formatBytes(peakBytes)} at the peak`,
    leakedBytes !== null && `${formatBytes(leakedBytes)} never freed`,
  ]);
}
