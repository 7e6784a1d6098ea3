/** What counters suggest. The limits are rules of thumb; `doctor` measures the bandwidth itself. */
import { percent } from "../../../system/wording.ts";
import { type CounterReport, counterRatio, counterValue } from "../data/counter-report.ts";

export interface Rate {
  label: string;
  value: string | null;
  /** Why there is no value. */
  reason: string | null;
}

export interface CounterReading {
  rates: Rate[];
  bound: "memory" | "compute" | null;
  suggestion: string;
}

/** Cores retire 4 to 8 instructions a cycle. Below the first they mostly wait; above the second, work. */
const IPC = { stalled: 1, busy: 2 } as const;
/** In a thousand instructions. At 100 cycles or more each, these many can take half of the time. */
const MANY_MISSES = 5;

export function counterReading(report: CounterReport): CounterReading {
  const rate = (label: string, part: string, whole: string, show: (n: number) => string): Rate => {
    const ratio = counterRatio(report, part, whole);
    if (ratio !== null) return { label, value: show(ratio), reason: null };
    return { label, value: null, reason: whyUnknown(report, [part, whole]) };
  };
  const rates = [
    rate("Instructions per cycle", "instructions", "cycles", (ipc) => ipc.toFixed(2)),
    rate("Cache misses", "cache-misses", "cache-references", percent),
    rate("L1 misses", "L1-dcache-load-misses", "L1-dcache-loads", percent),
    rate("Last-level misses", "LLC-load-misses", "LLC-loads", percent),
    rate("Branch misses", "branch-misses", "branches", percent),
  ];
  return { rates, ...judge(report) };
}

function whyUnknown(report: CounterReport, names: readonly string[]): string {
  const name = names.find((one) => counterValue(report, one) === null);
  if (name === undefined) return `no ${names.at(-1)} were counted`;
  return report.counters.find((one) => one.name === name)?.reason ?? `${name} was not counted`;
}

function judge(report: CounterReport): Omit<CounterReading, "rates"> {
  const ipc = counterRatio(report, "instructions", "cycles");
  if (ipc === null) {
    const suggestion =
      "Without instructions and cycles, counters cannot tell memory from compute. `llamatach doctor MODEL` tells by timing.";
    return { bound: null, suggestion };
  }
  // A prefetched line is no missed load, so the count that includes them comes first.
  const perInstruction =
    counterRatio(report, "cache-misses", "instructions") ??
    counterRatio(report, "LLC-load-misses", "instructions");
  const misses = perInstruction === null ? null : 1000 * perInstruction;
  const missed =
    misses === null ? "" : ` and ${misses.toFixed(1)} cache misses in 1,000 instructions`;
  const facts = `${ipc.toFixed(2)} instructions a cycle${missed}`;
  if (ipc >= IPC.busy) {
    const suggestion = `${facts} suggest that compute is the limit. Wider SIMD or more cores should help.`;
    return { bound: "compute", suggestion };
  }
  if (misses !== null && misses >= MANY_MISSES) {
    const suggestion = `${facts} suggest that memory is the limit. A smaller quantisation should help, and more threads little.`;
    return { bound: "memory", suggestion };
  }
  const stalls =
    misses === null
      ? "memory, or spinning threads"
      : "spinning threads, or chains of dependent instructions";
  const suggestion =
    ipc < IPC.stalled
      ? `${facts} suggest that the cores mostly wait. Look for ${stalls}.`
      : `${facts} point to neither memory nor compute alone.`;
  return { bound: null, suggestion };
}
