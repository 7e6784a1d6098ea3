/** Remembers what a run of bytes meant, so that a line which repeats is never made a string again. */
import { KIB, MIB } from "../../../system/units.ts";

const MAX_STORE_BYTES: number = 12 * MIB;
const MAX_ENTRIES = 2 ** 17;

export interface Entry<T> {
  readonly value: T;
  readonly offset: number;
  readonly hash: number;
  /** Negative once the table has forgotten it. */
  length: number;
  /** What came after it last time, and is likely to again. */
  next: Entry<T> | null;
}

/** It forgets everything when it is full, so its memory is bounded. */
export class ByteTable<T> {
  private store: Buffer = Buffer.allocUnsafeSlow(64 * KIB);
  private stored: DataView = viewOf(this.store);
  /** One more than an index into `entries`. */
  private slots: Int32Array = new Int32Array(2 ** 12);
  private entries: Entry<T>[] = [];
  private usedBytes = 0;

  /** Whether the text from `start` to `end` begins with the entry's. */
  startsWith(view: DataView, start: number, end: number, entry: Entry<T>): boolean {
    const { offset, length } = entry;
    if (length < 0 || start + length > end) return false;
    if (length < 8) return this.equals(view, start, entry);
    // Doubles compare eight bytes at a time. UTF-8 spells neither NaN nor -0 without control codes.
    const { stored } = this;
    const last = length - 8;
    for (let at = 0; at < last; at += 8)
      if (view.getFloat64(start + at, true) !== stored.getFloat64(offset + at, true)) return false;
    return view.getFloat64(start + last, true) === stored.getFloat64(offset + last, true);
  }

  find(view: DataView, start: number, end: number): Entry<T> | null {
    const number = this.slots[this.slotOf(hashOf(view, start, end))] ?? 0;
    if (number === 0) return null;
    const entry = this.entries[number - 1] as Entry<T>;
    return entry.length === end - start && this.equals(view, start, entry) ? entry : null;
  }

  add(view: DataView, start: number, end: number, value: T): Entry<T> {
    const length = end - start;
    this.makeRoom(length);
    const hash = hashOf(view, start, end);
    const entry = { value, offset: this.usedBytes, hash, length, next: null };
    this.store.set(new Uint8Array(view.buffer, view.byteOffset + start, length), this.usedBytes);
    this.usedBytes += length;
    // Another entry with the same hash gives way, which keeps every search short.
    this.slots[this.slotOf(hash)] = this.entries.push(entry);
    return entry;
  }

  /** Where the entry with this hash is, or would go. */
  private slotOf(hash: number): number {
    const { slots, entries } = this;
    const mask = slots.length - 1;
    let slot = hash & mask;
    while (slots[slot] && entries[(slots[slot] ?? 0) - 1]?.hash !== hash) slot = (slot + 1) & mask;
    return slot;
  }

  private equals(view: DataView, start: number, { offset, length }: Entry<T>): boolean {
    const { stored } = this;
    let at = 0;
    for (; at + 4 <= length; at += 4)
      if (view.getInt32(start + at, true) !== stored.getInt32(offset + at, true)) return false;
    for (; at < length; at++)
      if (view.getUint8(start + at) !== stored.getUint8(offset + at)) return false;
    return true;
  }

  private makeRoom(length: number): void {
    if (this.usedBytes + length > MAX_STORE_BYTES || this.entries.length >= MAX_ENTRIES) {
      for (const entry of this.entries) Object.assign(entry, { length: -1, next: null });
      this.entries = [];
      this.slots.fill(0);
      this.usedBytes = 0;
    }
    if (this.usedBytes + length > this.store.length) {
      const size = Math.min(MAX_STORE_BYTES, 4 * (this.usedBytes + length));
      this.store = Buffer.concat([this.store], size);
      this.stored = viewOf(this.store);
    }
    if (2 * this.entries.length >= this.slots.length) {
      this.slots = new Int32Array(4 * this.slots.length);
      this.entries.forEach(({ hash }, index) => (this.slots[this.slotOf(hash)] = index + 1));
    }
  }
}

export function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Where `byte` next stands, or `end`. Buffer's own search costs more to call than a line to scan. */
export function findByte(view: DataView, byte: number, start: number, end: number): number {
  const pattern = Math.imul(byte, 0x01010101);
  let at = start;
  for (; at + 4 <= end; at += 4) {
    const word = view.getInt32(at, true) ^ pattern;
    if ((((word - 0x01010101) | 0) & ~word & 0x80808080) !== 0) break;
  }
  while (at < end && view.getUint8(at) !== byte) at++;
  return at;
}

/** Folds a number into a hash. */
export function addToHash(hash: number, value: number): number {
  const mixed = Math.imul(hash ^ value, 0x9e3779b1);
  return mixed ^ (mixed >>> 15);
}

export function hashOf(view: DataView, start: number, end: number): number {
  let hash = end - start;
  let at = start;
  for (; at + 4 <= end; at += 4) hash = addToHash(hash, view.getInt32(at, true));
  for (; at < end; at++) hash = addToHash(hash, view.getUint8(at));
  return addToHash(hash, 0) & 0x3fffffff;
}
