/** Collects samples, one frame at a time, into a Profile of bounded size. */
import type { Warning } from "../../../system/events.ts";
import type { Target } from "../../../system/target/target.ts";
import {
  type Binary,
  type Frame,
  FRAMES_LEFT_OUT,
  OTHER_FUNCTIONS,
  OTHER_STACKS,
  PHASE_CODES,
  type Stack,
} from "../data/profile.ts";
import { demangle, isMangled } from "./demangle.ts";
import type { Stacks } from "./imported.ts";
import * as limit from "./limits.ts";
import { frameOf } from "./names.ts";
import { type Counted, StackTable } from "./stack-table.ts";
import { Skipped } from "./lines.ts";

/** A lane is one phase of one event. */
const LANES: number = limit.MAX_EVENTS * PHASE_CODES.length;

export function laneOf(event: number, phase: number): number {
  return event * PHASE_CODES.length + phase;
}

/** What only some formats have. */
export interface Extras {
  event?: { name: string | null; number: number };
  binaries?: Binary[];
  lostSamples?: number | null;
  warnings?: Warning[];
}

export class ProfileBuilder {
  /** The frames of the sample in hand. */
  depth = 0;
  readonly skipped = new Skipped();
  private readonly path: number[] = [];
  private readonly names = new FrameTable();
  private readonly table = new StackTable();
  private readonly threads = new Map<string, number>();
  private tooDeep = false;
  private crowdedSamples = 0;

  frame(frame: Frame): number {
    return this.names.number(frame);
  }

  thread(name: string): number {
    const full = this.threads.size >= limit.MAX_THREADS && !this.threads.has(name);
    const key = full ? "[other threads]" : shortened(name);
    if (!this.threads.has(key)) this.threads.set(key, this.threads.size);
    return this.threads.get(key) ?? 0;
  }

  push(frame: number): void {
    if (this.depth === limit.MAX_DEPTH) {
      const [middle, dropped] = [limit.MAX_DEPTH / 2, limit.MAX_DEPTH / 8];
      this.path.copyWithin(middle, middle + dropped);
      this.path[middle] = this.names.standIn(FRAMES_LEFT_OUT);
      this.depth -= dropped;
      this.tooDeep = true;
    }
    this.path[this.depth++] = frame;
  }

  /** For frames that were pushed with the innermost first. */
  reverse(): void {
    const { path } = this;
    for (let low = 0, high = this.depth - 1; low < high; low++, high--) {
      const frame = path[low] ?? 0;
      path[low] = path[high] ?? 0;
      path[high] = frame;
    }
  }

  /** Counts the frames that were pushed, the outermost first, and starts a new sample. */
  count(thread: number, samples: number, weight: number, lane: number = 0): void {
    if (this.depth === 0) this.push(this.frame(frameOf("", null)));
    const group = thread * LANES + lane;
    const stack = this.table.find(this.path, this.depth, group) ?? this.admit(group, samples);
    stack.samples += samples;
    stack.weight += weight;
    this.depth = 0;
  }

  private admit(group: number, samples: number): Counted {
    const { table, names, path, depth } = this;
    if (table.stacks.length < limit.MAX_STACKS && table.frameCount < limit.MAX_STACK_FRAMES)
      return table.add(path.slice(0, depth), group);
    this.crowdedSamples += samples;
    const short = [names.standIn(OTHER_STACKS), path[depth - 1] ?? 0];
    const found = table.find(short, 2, group);
    if (found) return found;
    if (table.stacks.length >= 1.5 * limit.MAX_STACKS) short[1] = names.standIn(OTHER_FUNCTIONS);
    return table.find(short, 2, group) ?? table.add(short, group);
  }

  /** Demangles, and merges what then has the same name. The builder is spent afterwards. */
  async finish(target: Target, signal?: AbortSignal, extras: Extras = {}): Promise<Stacks> {
    const { event = { name: null, number: 0 }, binaries = [], lostSamples = null } = extras;
    const raw = this.names.frames;
    const spelled = await demangle(
      target,
      raw.map(({ name }) => name),
      signal,
    );
    const names = new FrameTable();
    const numbers = new Int32Array(raw.length).fill(-1);
    const renumber = (old: number): number => {
      if (numbers[old] === -1)
        numbers[old] = names.number({ ...(raw[old] as Frame), name: spelled[old] ?? "" });
      return numbers[old] ?? 0;
    };

    const merged = new StackTable();
    for (const { frames, group, samples, weight } of this.table.stacks) {
      if (Math.floor((group % LANES) / PHASE_CODES.length) !== event.number) continue;
      for (let at = 0; at < frames.length; at++) frames[at] = renumber(frames[at] ?? 0);
      const stack = merged.find(frames, frames.length, group) ?? merged.add(frames, group);
      stack.samples += samples;
      stack.weight += weight;
    }
    for (const hit of binaries.flatMap(({ hits }) => hits)) hit.frame = renumber(hit.frame);

    const allThreads = [...this.threads.keys()];
    const threads: string[] = [];
    const places: number[] = [];
    const stacks = merged.stacks.map(({ frames, group, samples, weight }): Stack => {
      const old = Math.floor(group / LANES);
      const thread = (places[old] ??= threads.push(allThreads[old] ?? "") - 1);
      const phase = PHASE_CODES[group % PHASE_CODES.length] ?? null;
      return { frames, thread, phase, samples, weight };
    });
    const { frames } = names;
    const profile = { event: event.name, frames, threads, stacks, binaries, lostSamples };
    const warnings = [...(extras.warnings ?? []), ...this.warnings(frames)];
    return { profile: stacks.length > 0 ? profile : null, warnings };
  }

  private warnings(frames: readonly Frame[]): Warning[] {
    const mangled = frames.filter(({ name }) => isMangled(name)).length;
    const checks: [boolean, string, string][] = [
      [
        this.tooDeep,
        "stacks-too-deep",
        `Stacks of over ${limit.MAX_DEPTH} frames have ${FRAMES_LEFT_OUT} for their middle.`,
      ],
      [
        this.crowdedSamples > 0,
        "too-many-stacks",
        `There are too many distinct stacks to hold. ${this.crowdedSamples} samples are under ${OTHER_STACKS}, without their callers.`,
      ],
      [
        this.names.overflowed,
        "too-many-functions",
        `There are too many distinct functions to hold. The last to appear are counted as ${OTHER_FUNCTIONS}.`,
      ],
      [
        mangled > 0,
        "names-mangled",
        `${mangled} of the function names could not be demangled. That needs a recent c++filt (in binutils) or llvm-cxxfilt.`,
      ],
    ];
    const own = checks.filter(([holds]) => holds).map(([, id, message]) => ({ id, message }));
    return [...this.skipped.warnings(), ...own];
  }
}

/** Gives each distinct frame a number. */
class FrameTable {
  readonly frames: Frame[] = [];
  overflowed = false;
  private readonly libraries = new Map<string | null, Map<string, number>>();
  private chars = 0;

  number(frame: Frame): number {
    const { library, known } = frame;
    const name = shortened(frame.name);
    const found = this.libraries.get(library)?.get(name);
    if (found !== undefined) return found;
    if (this.frames.length < limit.MAX_FUNCTIONS && this.chars < limit.MAX_NAMES_CHARS)
      return this.add({ name, library, known });
    this.overflowed = true;
    return this.standIn(OTHER_FUNCTIONS);
  }

  /** These have room even in a full table. */
  standIn(name: string): number {
    return this.libraries.get(null)?.get(name) ?? this.add({ name, library: null, known: true });
  }

  private add(frame: Frame): number {
    const names = this.libraries.get(frame.library) ?? new Map<string, number>();
    this.libraries.set(frame.library, names.set(frame.name, this.frames.length));
    this.chars += frame.name.length + (frame.library?.length ?? 0);
    return this.frames.push(frame) - 1;
  }
}

function shortened(name: string): string {
  if (name.length <= limit.MAX_NAME_CHARS) return name;
  // Through bytes, since a slice would keep the long string alive.
  return Buffer.from(`${name.slice(0, limit.MAX_NAME_CHARS - 1)}…`).toString();
}
