/**
 * perf spends most of its time printing samples that it has printed before. So it is given a copy
 * of the recording with one sample of each kind, whose period is a number that leads back to the
 * totals of that kind. The stack dumps of a DWARF recording never repeat, and are not condensed.
 */
import { MIB } from "../../../../system/units.ts";
import type { Target } from "../../../../system/target/target.ts";
import type { Weighted } from "../../data/profile.ts";
import { ByteTable } from "../byte-table.ts";
import {
  eachRecord,
  openPlain,
  type PlainRecording,
  readLong,
  withRecords,
} from "./data-layout.ts";
import type { ScriptOptions } from "./script.ts";
import { countUpTo } from "./addresses.ts";

const MAX_CONDENSED_BYTES: number = 32 * MIB;
const [MMAP, COMM, FORK, SAMPLE, MMAP2, KSYMBOL] = [1, 3, 7, 9, 10, 17];
const EVERY_PROCESS = -1;

export interface Condensed {
  file: Buffer;
  /** By period, less one. */
  totals: Weighted[];
}

/** For each process, the sorted times at which an address or a thread may change its meaning. */
type Changes = Map<number, number[]>;

/** `null` where the recording has to be read as it is. */
export async function condense(
  target: Target,
  path: string,
  { windows = [], signal }: ScriptOptions,
): Promise<Condensed | null> {
  const recording = await openPlain(target, path);
  const changes = recording && (await changesOf(target, recording, signal));
  if (!changes) return null;
  const edges = windows.flatMap(({ startNs, endNs }) => [startNs, endNs]);
  const shared = [...edges, ...(changes.get(EVERY_PROCESS) ?? [])].sort((a, b) => a - b);

  const { at } = recording;
  const records = Buffer.allocUnsafeSlow(Math.min(MAX_CONDENSED_BYTES, recording.dataBytes));
  const kinds = new ByteTable<Weighted>();
  const totals: Weighted[] = [];
  let length = 0;
  const keep = (view: DataView, start: number, end: number): boolean => {
    if (length + end - start > records.length) return false;
    records.set(new Uint8Array(view.buffer, view.byteOffset + start, end - start), length);
    length += end - start;
    return true;
  };
  const take = (view: DataView, start: number, end: number): boolean => {
    if (view.getUint32(start, true) !== SAMPLE) return keep(view, start, end);
    if (start + at.period + 8 > end) return false;
    const ns = readLong(view, start + at.time);
    const [low, high] = [view.getInt32(start + at.time), view.getInt32(start + at.time + 4)];
    const period = readLong(view, start + at.period);
    // What is left of the sample then says which kind it is of.
    const own = changes.get(view.getInt32(start + at.pid, true));
    view.setInt32(start + at.time, countUpTo(shared, ns));
    view.setInt32(start + at.time + 4, own ? countUpTo(own, ns) : 0);
    view.setFloat64(start + at.period, 0);
    if (at.cpu !== null) view.setInt32(start + at.cpu, 0);

    const known = kinds.find(view, start, end)?.value;
    if (known) {
      known.samples++;
      known.weight += period;
      return true;
    }
    const first = kinds.add(view, start, end, { samples: 1, weight: period }).value;
    view.setInt32(start + at.time, low);
    view.setInt32(start + at.time + 4, high);
    view.setUint32(start + at.period, totals.push(first), true);
    return keep(view, start, end);
  };
  if (!(await eachRecord(target, recording, take, signal))) return null;
  return { file: withRecords(recording, records.subarray(0, length)), totals };
}

/** Each CPU's records come in batches, so a change may stand after the samples that it affects. */
async function changesOf(
  target: Target,
  recording: PlainRecording,
  signal: AbortSignal | undefined,
): Promise<Changes | null> {
  const changes: Changes = new Map();
  const take = (view: DataView, start: number, end: number): boolean => {
    const type = view.getUint32(start, true);
    if (type === SAMPLE) return true;
    if (![MMAP, COMM, FORK, MMAP2, KSYMBOL].includes(type)) return leavesSamplesAlone(type);
    if (end - start < 16 + recording.timeFromEnd) return false;
    const pid = type === KSYMBOL ? EVERY_PROCESS : view.getInt32(start + 8, true);
    const isThread = type === FORK && pid === view.getInt32(start + 12, true);
    const times = changes.get(pid) ?? [];
    if (!isThread) times.push(readLong(view, end - recording.timeFromEnd));
    changes.set(pid, times);
    return true;
  };
  if (!(await eachRecord(target, recording, take, signal))) return null;
  for (const times of changes.values()) times.sort((a, b) => a - b);
  return changes;
}

/** The kernel's records and perf's own as of Linux 6.1, but not traces or compressed data. */
function leavesSamplesAlone(type: number): boolean {
  return type <= 21 || [68, 69, 73, 74, 78, 79, 82].includes(type);
}
