import type { Kind } from "./classes.ts";

export interface Instruction {
  address: number;
  text: string;
  kind: Kind;
  /** Where a direct jump goes. `null` for a call, and for all else. */
  target: number | null;
  /** The next instruction may follow it: all but returns and jumps with no condition. */
  continues: boolean;
}

/** Addresses as the file gives them, wherever it is loaded. `end` is the first one past it. */
export interface Range {
  start: number;
  end: number;
}

/** The last of `ranges`, which are sorted by their starts, to start at or before `address`. */
export function rangeAt<T extends Range>(ranges: readonly T[], address: number): T | null {
  let [low, high] = [0, ranges.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((ranges[middle] as T).start <= address) low = middle + 1;
    else high = middle;
  }
  const found = ranges[low - 1];
  return found && address < found.end ? found : null;
}

export function hex(address: number): string {
  return `0x${address.toString(16)}`;
}
