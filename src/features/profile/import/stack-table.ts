/** Adds up the samples of equal stacks. */
import type { Weighted } from "../data/profile.ts";
import { addToHash } from "./byte-table.ts";

export interface Counted extends Weighted {
  frames: number[];
  /** Stacks of different groups stay apart. */
  group: number;
}

export class StackTable {
  readonly stacks: Counted[] = [];
  frameCount = 0;
  /** Pairs of a hash and one more than an index into `stacks`. */
  private slots: Int32Array = new Int32Array(2 ** 12);
  private hash = 0;

  /** The stack of the first `depth` of `frames`. */
  find(frames: readonly number[], depth: number, group: number): Counted | null {
    let hash = addToHash(depth, group);
    for (let at = 0; at < depth; at++) hash = addToHash(hash, frames[at] ?? 0);
    this.hash = hash;
    const { slots } = this;
    const mask = slots.length - 2;
    for (let slot = hash & mask; slots[slot + 1]; slot = (slot + 2) & mask) {
      if (slots[slot] !== hash) continue;
      const stack = this.stacks[(slots[slot + 1] ?? 0) - 1] as Counted;
      if (stack.group !== group || stack.frames.length !== depth) continue;
      let same = 0;
      while (same < depth && stack.frames[same] === frames[same]) same++;
      if (same === depth) return stack;
    }
    return null;
  }

  /** Adds the stack that `find` has just missed. */
  add(frames: number[], group: number): Counted {
    const stack = { frames, group, samples: 0, weight: 0 };
    this.frameCount += frames.length;
    this.place(this.hash, this.stacks.push(stack));
    if (4 * this.stacks.length > this.slots.length) {
      const old = this.slots;
      this.slots = new Int32Array(2 * old.length);
      for (let slot = 0; slot < old.length; slot += 2)
        if (old[slot + 1]) this.place(old[slot] ?? 0, old[slot + 1] ?? 0);
    }
    return stack;
  }

  private place(hash: number, number: number): void {
    const mask = this.slots.length - 2;
    let slot = hash & mask;
    while (this.slots[slot + 1]) slot = (slot + 2) & mask;
    this.slots[slot] = hash;
    this.slots[slot + 1] = number;
  }
}
