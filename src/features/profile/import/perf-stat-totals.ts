/** From the rows of `perf stat` to one figure for each event. */
import type { Counter } from "../stacks/counter-report.ts";
import { parseEventName } from "./event-names.ts";
import type { StatRow } from "./perf-stat-rows.ts";

const NOT_SUPPORTED =
  "this machine does not offer it, as most virtual machines and some CPUs do not";
const NOT_COUNTED = "it never ran: the program was too short, or other counters took its turn";
const ALL_ZERO = "it read 0, as it does where a virtual machine hides the counters";
/** The kernel counts these itself, and tracepoints too. */
const SOFTWARE = /-clock$|faults$|-switches$|-migrations$|_time$|:/;
/** No program runs without the first of each. */
const NEVER_ZERO: readonly (readonly string[])[] = [
  ["cycles"],
  ["instructions"],
  ["branches", "branch-misses"],
  ["cache-references", "cache-misses"],
  ["L1-dcache-loads", "L1-dcache-load-misses"],
];

export function totalsOf(rows: readonly StatRow[], systemWide: boolean): Counter[] {
  // An event's name, then a CPU and interval, then a kind of core.
  const events = new Map<string, Map<string, Map<string, StatRow>>>();
  const firstScope = new Map<string, string>();
  for (const row of rows) {
    const { name, core, modifiers } = parseEventName(row.event);
    const scope = modifiers.replace(/[^ukh]/g, "");
    if (!firstScope.has(name)) firstScope.set(name, scope);
    const key = firstScope.get(name) === scope ? name : `${name}:${scope || "uk"}`;
    const places = events.get(key) ?? new Map<string, Map<string, StatRow>>();
    const place = `${row.seconds} ${row.place}`;
    const cores = places.get(place) ?? new Map<string, StatRow>();
    // An event that is in two groups is printed twice.
    if (typeof cores.get(core)?.value !== "number") cores.set(core, row);
    events.set(key, places.set(place, cores));
  }
  const counters = [...events].map(([name, places]) => {
    const groups = [...places.values()].map((cores) => [...cores.values()]);
    return total(name, groups, systemWide);
  });
  return withoutFalseZeros(counters);
}

function total(name: string, groups: readonly StatRow[][], systemWide: boolean): Counter {
  const unit = groups[0]?.[0]?.unit ?? null;
  const parts = groups.flatMap((cores) => acrossCores(cores, systemWide) ?? []);
  if (parts.length === 0) {
    const ran = groups.flat().some(({ value }) => value === "<not counted>");
    return {
      name,
      value: null,
      unit,
      runningShare: null,
      reason: ran ? NOT_COUNTED : NOT_SUPPORTED,
    };
  }
  const value = sum(parts.map((part) => part.value));
  const runningShare = sum(parts.map((part) => part.share)) / parts.length;
  return { name, value: unit ? value : Math.round(value), unit, runningShare, reason: null };
}

/** A program moves between kinds of core, and perf scales the count of each to the whole run. */
function acrossCores(
  rows: readonly StatRow[],
  systemWide: boolean,
): { value: number; share: number } | null {
  const counted = rows.flatMap(({ value, runningShare: share }) =>
    typeof value === "number" ? { value, share } : [],
  );
  if (counted.length <= 1) return counted[0] ?? null;
  const shares = sum(counted.map(({ share }) => share));
  // Where whole CPUs are watched, each kind counts all the time, and only its own.
  if (systemWide || shares > 1.05 || shares === 0)
    return { value: sum(counted.map(({ value }) => value)), share: shares / counted.length };
  const seen = sum(counted.map(({ value, share }) => value * share));
  return { value: seen / shares, share: Math.min(1, shares) };
}

function withoutFalseZeros(counters: readonly Counter[]): Counter[] {
  const hardware = counters.filter(({ name }) => !SOFTWARE.test(name));
  const zeros = hardware.filter(({ value }) => value === 0).map(({ name }) => name);
  const doubted = hardware.every(({ value }) => !value)
    ? zeros
    : NEVER_ZERO.filter(([first = ""]) => zeros.includes(first)).flat();
  return counters.map((counter) =>
    counter.value === 0 && doubted.includes(counter.name)
      ? { ...counter, value: null, runningShare: null, reason: ALL_ZERO }
      : counter,
  );
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
