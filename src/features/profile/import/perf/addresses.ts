/** Traces sampled addresses to places in files, by the mappings that `--show-mmap-events` prints. */
import { type Binary, type Hit, PHASE_CODES, type Weighted } from "../../data/profile.ts";
import { laneOf } from "../builder.ts";
import { MAX_ADDRESSES } from "../limits.ts";

interface Mapping {
  start: number;
  length: number;
  offset: number;
}

interface MappedFile {
  mappings: Mapping[];
  buildId: string | null;
  sites: Map<number, Site>;
}

/** One printed address. */
export interface Site {
  frame: number;
  /** It came from a call chain, where some releases of perf print offsets and others addresses. */
  chained: boolean;
  lanes: (Weighted | undefined)[];
}

// PERF_RECORD_MMAP2 9/9: [0x55b517c16000(0x1000) @ 0x1000 fe:00 10183790 3388177275]: r-xp /tmp/a
const HEX = String.raw`(0x[\da-f]{1,16}|0)\b`;
const MAPPING = new RegExp(
  String.raw`^PERF_RECORD_MMAP2? \S+: \[${HEX}\(${HEX}\) @ ${HEX}(?: <([\da-f]+)>)?[^\]]*\]: (?:x|..x.) (/[^/].*)$`,
);

export class Addresses {
  private readonly files = new Map<string, MappedFile>();
  private count = 0;

  readRecord(record: string): void {
    const [, start, length, offset, buildId = null, path] = MAPPING.exec(record) ?? [];
    if (path === undefined || this.count++ >= MAX_ADDRESSES) return;
    const file: MappedFile = this.files.get(path) ?? { mappings: [], buildId, sites: new Map() };
    file.mappings.push({ start: Number(start), length: Number(length), offset: Number(offset) });
    this.files.set(path, file);
  }

  isEmpty(): boolean {
    return this.count === 0;
  }

  /** `null` unless the address is in a mapped file. */
  site(path: string, address: string, frame: number, chained: boolean): Site | null {
    const sites = this.files.get(path)?.sites;
    if (!sites) return null;
    const key = parseInt(address, 16);
    if (!sites.has(key) && this.count++ < MAX_ADDRESSES)
      sites.set(key, { frame, chained, lanes: [] });
    return sites.get(key) ?? null;
  }

  binaries(event: number, buildIds: ReadonlyMap<string, string>): Binary[] {
    const files = [...this.files].map(([path, file]) => ({
      ...file,
      path,
      ...finders(file.mappings),
    }));
    const offsetsPrinted = chainsHoldOffsets(files);
    const all = files.map(({ path, buildId, sites, asOffset, toOffset }) => {
      const hits = new Map<string, Hit>();
      for (const [address, { frame, chained, lanes }] of sites) {
        const offset = chained && offsetsPrinted ? asOffset(address) : toOffset(address);
        for (const [number, phase] of PHASE_CODES.entries()) {
          const counted = lanes[laneOf(event, number)];
          if (!counted || offset === null) continue;
          // Two processes load one file at two addresses.
          const key = `${offset} ${number}`;
          const hit = hits.get(key) ?? { offset, frame, phase, samples: 0, weight: 0 };
          hit.samples += counted.samples;
          hit.weight += counted.weight;
          hits.set(key, hit);
        }
      }
      return { path, buildId: buildIds.get(path) ?? buildId, hits: [...hits.values()] };
    });
    return all.filter(({ hits }) => hits.length > 0);
  }
}

/** Each gives the offset in a file that a printed number stands for, or `null`. */
interface Finders {
  asOffset: (number: number) => number | null;
  toOffset: (address: number) => number | null;
}

/** In a large program that is not relocated a number may be either, so all of them vote. */
function chainsHoldOffsets(files: readonly (MappedFile & Finders)[]): boolean {
  let votes = 0;
  for (const { sites, asOffset, toOffset } of files) {
    for (const [address, { chained }] of sites) {
      if (!chained) continue;
      if (asOffset(address) !== null) votes++;
      if (toOffset(address) !== null) votes--;
    }
  }
  return votes >= 0;
}

function finders(mappings: readonly Mapping[]): Finders {
  const [byOffset, byAddress] = [holder(mappings, "offset"), holder(mappings, "start")];
  return {
    asOffset: (number) => (byOffset(number) ? number : null),
    toOffset(address) {
      const found = byAddress(address);
      return found && address - found.start + found.offset;
    },
  };
}

/** A recording of a build has a mapping of the C library for each of its thousands of processes. */
function holder(
  mappings: readonly Mapping[],
  from: "start" | "offset",
): (value: number) => Mapping | null {
  const sorted = mappings.toSorted((a, b) => a[from] - b[from]);
  const starts = sorted.map((mapping) => mapping[from]);
  const endOf = (mapping: Mapping): number => mapping[from] + mapping.length;
  let furthest: Mapping | undefined;
  const reaching = sorted.map(
    (one) => (furthest = furthest && endOf(furthest) > endOf(one) ? furthest : one),
  );
  return (value) => {
    const at = countUpTo(starts, value) - 1;
    return [sorted[at], reaching[at]].find((one) => one && value < endOf(one)) ?? null;
  };
}

/** How many of `sorted` are at most `value`. */
export function countUpTo(sorted: readonly number[], value: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] ?? 0) <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}
