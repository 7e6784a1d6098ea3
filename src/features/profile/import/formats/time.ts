/** GNU's `time -v` and macOS's `time -l`. */
import { KIB } from "../../../../system/units.ts";
import type { Counter, CounterReport } from "../../data/counter-report.ts";

export interface TimeFigures {
  peakResidentBytes: number | null;
  counters: CounterReport;
}

/** Under perf's names: the lines whose figures add up to each. */
const GNU_COUNTERS: Readonly<Record<string, readonly string[]>> = {
  "context-switches": ["Voluntary context switches", "Involuntary context switches"],
  "page-faults": ["Major (requiring I/O) page faults", "Minor (reclaiming a frame) page faults"],
  "major-faults": ["Major (requiring I/O) page faults"],
};
const MAC_COUNTERS: Readonly<Record<string, readonly string[]>> = {
  cycles: ["cycles elapsed"],
  instructions: ["instructions retired"],
  "context-switches": ["voluntary context switches", "involuntary context switches"],
  "page-faults": ["page reclaims", "page faults"],
  "major-faults": ["page faults"],
};

export function parseTimeReport(text: string): TimeFigures | null {
  //     Maximum resident set size (kbytes): 2016
  const gnu = figures(text, /^[ \t]*(?<label>[A-Z].{5,60}): (?<value>\d{1,19})[ \t\r]*$/gm);
  const gnuKib = gnu.get("Maximum resident set size (kbytes)");
  if (gnuKib !== undefined) {
    const command = /^[ \t]*Command being timed: "(.*)"/m.exec(text)?.[1] ?? null;
    const clock = /\(h:mm:ss or m:ss\): ((?:\d{1,9}:){1,2}\d\d(?:\.\d+)?)[ \t\r]*$/m.exec(
      text,
    )?.[1];
    const elapsedSeconds =
      clock?.split(":").reduce((total, part) => 60 * total + Number(part), 0) ?? null;
    const counters = { command, elapsedSeconds, counters: countersOf(gnu, GNU_COUNTERS) };
    return { peakResidentBytes: gnuKib * KIB || null, counters };
  }
  //     688128  maximum resident set size
  const mac = figures(
    text,
    /^[ \t]*(?<value>\d{1,19})[ \t]+(?<label>[a-z][a-z ]{4,40}[a-z])[ \t\r]*$/gm,
  );
  const macBytes = mac.get("maximum resident set size");
  if (macBytes === undefined) return null;
  const [, whole, fraction] = /^[ \t]*(\d{1,9})[.,](\d+) real /m.exec(text) ?? [];
  const elapsedSeconds = whole ? Number(`${whole}.${fraction}`) : null;
  const counters = { command: null, elapsedSeconds, counters: countersOf(mac, MAC_COUNTERS) };
  return { peakResidentBytes: macBytes || null, counters };
}

/** The first figure under each label. */
function figures(text: string, pattern: RegExp): Map<string | undefined, number> {
  const found = [...text.matchAll(pattern)].reverse();
  return new Map(found.map(({ groups }) => [groups?.label, Number(groups?.value)]));
}

function countersOf(
  found: ReadonlyMap<string | undefined, number>,
  table: Readonly<Record<string, readonly string[]>>,
): Counter[] {
  return Object.entries(table).flatMap(([name, labels]) => {
    const value = labels.reduce((sum, label) => sum + (found.get(label) ?? Number.NaN), 0);
    // A virtual Mac counts no cycles.
    if (Number.isNaN(value) || (value === 0 && !name.includes("-"))) return [];
    return { name, value, unit: null, runningShare: 1, reason: null };
  });
}
