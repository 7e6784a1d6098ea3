/** The text of `perf script`: for each sample a header, then its frames with the innermost first. */
import type { Target } from "../../../../system/target/target.ts";
import { PHASE_CODES, type ProfilePhase, type Weighted } from "../../data/profile.ts";
import { laneOf, ProfileBuilder } from "../builder.ts";
import { ByteTable, type Entry, findByte, hashOf, viewOf } from "../byte-table.ts";
import type { ImportOptions, Stacks } from "../imported.ts";
import { MAX_DEPTH } from "../limits.ts";
import { feedLines, NEWLINE, SPACE, skipSpace } from "../lines.ts";
import { frameOf, libraryName } from "../names.ts";
import { Addresses, type Site } from "./addresses.ts";
import { type SampledEvent, SampledEvents } from "./events.ts";
import { INLINED, isSourceLine, parseFrame } from "./script-frame.ts";
import { HeaderReader } from "./script-header.ts";
import type { PhaseWindow } from "../../recorders/recording.ts";

export interface ScriptOptions extends ImportOptions {
  /** They do not overlap, and are on the recording's clock. */
  windows?: readonly PhaseWindow[] | undefined;
  /** What becomes of a sample in no window. By default it has no phase. */
  outside?: ProfilePhase | "drop" | undefined;
}

/** What a recording says beyond its text. */
interface FromRecording {
  buildIds?: Promise<ReadonlyMap<string, string>>;
  /** In a condensed one, what each sample stands for. */
  totals?: readonly Weighted[] | undefined;
}

/** A line that holds a frame. */
interface FrameLine {
  frame: number;
  address: string;
  path: string | null;
  /** Of an inlined function, which gets its library from a later line. */
  inlined: string | null;
  /** Looked up once a sample lands here. */
  site: Site | null;
}

type Known = Entry<FrameLine>;

const GUESSES = 2 ** 16;
/** The columns of an address's last digits and a name's first letters. */
const GUESS_START = 9;
const GUESS_END = 25;
const HASH = 35;
const CAPITAL_P = 80;
const DROPPED = -1;
/** perf prints this address where it can unwind no further. */
const END_OF_STACK = "ffffffffffffffff";
const NO_FRAME = -1;

export async function readPerfScript(
  target: Target,
  chunks: AsyncIterable<Buffer>,
  options: ScriptOptions,
  { buildIds, totals }: FromRecording = {},
): Promise<Stacks> {
  const reader = new ScriptReader(options, totals);
  await feedLines(chunks, (lines) => reader.feed(lines), reader.builder.skipped);
  reader.endSample();
  const { event, warnings } = reader.events.choose(options.event);
  return reader.builder.finish(target, options.signal, {
    event,
    binaries: reader.addresses.binaries(event?.number ?? 0, (await buildIds) ?? new Map()),
    lostSamples: reader.lost,
    warnings,
  });
}

class ScriptReader {
  readonly builder = new ProfileBuilder();
  readonly events = new SampledEvents();
  readonly addresses = new Addresses();
  lost: number | null = null;

  private readonly header = new HeaderReader();
  private readonly lines = new ByteTable<FrameLine>();
  private readonly guesses = new Array<Known | null>();
  private readonly phaseAt: (seconds: number) => number;
  private readonly totals: readonly Weighted[] | undefined;
  private pathsPrinted = false;

  // The sample in hand. Without an event there is none.
  private event: SampledEvent | null = null;
  private thread = 0;
  private samples = 0;
  private weight = 0;
  private phase = 0;
  /** The frame on its header, as in a recording without call graphs. */
  private own: FrameLine | null = null;
  private leaf: FrameLine | null = null;
  private inlined: FrameLine[] = [];
  private damaged = false;

  // Those of the sample before, which are most often the same.
  private lastThread: string | null = null;
  private lastEventName: string | null = null;
  private lastEvent: SampledEvent | null = null;

  constructor(options: ScriptOptions, totals: FromRecording["totals"]) {
    this.totals = totals;
    this.guesses.length = GUESSES;
    this.phaseAt = phaseFinder(options);
  }

  feed(bytes: Buffer): void {
    const view = viewOf(bytes);
    const { length } = bytes;
    const { guesses } = this;
    for (let at = 0; at < length; ) {
      // A line's address is enough to guess it by, and checking a guess costs far less than a search.
      const inChain = this.event !== null && this.own === null && at + GUESS_END <= length;
      const slot =
        inChain && bytes[at] !== NEWLINE
          ? hashOf(view, at + GUESS_START, at + GUESS_END) & (GUESSES - 1)
          : -1;
      const guess = slot < 0 ? null : (guesses[slot] ?? null);
      if (guess !== null && this.lines.startsWith(view, at, length, guess)) {
        this.addFrame(guess.value);
        at += guess.length;
      } else {
        const end = findByte(view, NEWLINE, at, length);
        const entry = this.readLine(bytes, view, at, end);
        if (entry !== null) this.addFrame(entry.value);
        if (entry !== null && slot >= 0) guesses[slot] = entry;
        at = end + 1;
      }
    }
  }

  /** Gives the frame, if the line is one. */
  private readLine(bytes: Buffer, view: DataView, start: number, end: number): Known | null {
    const first = view.getUint8(start);
    if (skipSpace(view, start, end) === end) this.endSample();
    // perf indents frames with a tab, and a header, if at all, with spaces.
    else if (first >= SPACE && this.header.read(bytes, view, start, end)) {
      if (first !== HASH || view.getUint8(start + 1) > SPACE) this.startSample(bytes, view, end);
    } else {
      const entry = this.event && this.frameLine(bytes, view, start, end);
      if (entry) return entry;
      const text = bytes.toString("utf8", start, end);
      if (first === HASH || isSourceLine(text) || text.startsWith("PERF_RECORD_")) return null;
      this.builder.skipped.add(text);
      this.damaged = true;
    }
    return null;
  }

  private frameLine(bytes: Buffer, view: DataView, start: number, end: number): Known | null {
    const known = this.lines.find(view, start, end + 1);
    if (known) return known;
    const parsed = parseFrame(bytes.toString("utf8", start, end));
    // Where other frames have a path, one without is cut short or no frame at all.
    if (!parsed || (parsed.path === null && this.pathsPrinted)) return null;
    const { frame, address, path } = parsed;
    this.pathsPrinted ||= path !== null && path !== INLINED;
    const inlined = path === INLINED && frame.library === null ? frame.name : null;
    const number = address === END_OF_STACK ? NO_FRAME : this.builder.frame(frame);
    const line = { frame: number, address, path, inlined, site: null };
    return this.lines.add(view, start, end + 1, line);
  }

  private startSample(bytes: Buffer, view: DataView, end: number): void {
    this.endSample();
    const { header } = this;
    if (header.event === "" && view.getUint8(header.rest) === CAPITAL_P)
      return this.readRecord(bytes.toString("utf8", header.rest, end).trimEnd());
    if (header.thread !== this.lastThread) this.thread = this.builder.thread(header.thread);
    if (header.event !== this.lastEventName) this.lastEvent = this.events.named(header.event);
    this.lastThread = header.thread;
    this.lastEventName = header.event;
    this.event = this.lastEvent;
    const total = this.totals?.[header.period - 1];
    this.samples = total ? total.samples : 1;
    this.weight = total ? total.weight : header.period;
    this.phase = this.phaseAt(header.seconds);
    this.damaged = false;
    if (header.rest < end) this.own = this.frameLine(bytes, view, header.rest, end)?.value ?? null;
  }

  private readRecord(record: string): void {
    const lost = /^PERF_RECORD_LOST lost (\d{1,19})\b/.exec(record)?.[1];
    if (lost) this.lost = (this.lost ?? 0) + Number(lost);
    else this.addresses.readRecord(record);
  }

  private addFrame(line: FrameLine): void {
    if (line.frame === NO_FRAME) return;
    if (this.inlined.length > 0) this.placeInlined(line);
    if (line.inlined !== null && this.inlined.length < MAX_DEPTH) this.inlined.push(line);
    else this.builder.push(line.frame);
    this.leaf ??= line;
  }

  /** Inlined functions are followed by the one that holds them, at the same address. */
  private placeInlined(next: FrameLine | null): void {
    const holds = next !== null && next.address === this.inlined[0]?.address;
    if (holds && next.inlined !== null && this.inlined.length < MAX_DEPTH) return;
    for (const line of this.inlined) {
      if (holds && next.inlined === null) {
        line.frame = this.builder.frame(frameOf(line.inlined ?? "", libraryName(next.path ?? "")));
        line.path = next.path;
        line.inlined = null;
      }
      this.builder.push(line.frame);
    }
    this.inlined = [];
  }

  endSample(): void {
    const { builder, event } = this;
    if (event === null) return;
    if (this.inlined.length > 0) this.placeInlined(null);
    const leaf = this.leaf ?? this.own;
    if (this.phase === DROPPED || (leaf === null && this.damaged)) builder.depth = 0;
    else {
      const lane = laneOf(event.number, this.phase);
      if (leaf !== null) this.countAddress(leaf, lane);
      if (this.leaf === null && leaf !== null) this.addFrame(leaf);
      builder.reverse();
      builder.count(this.thread, this.samples, this.weight, lane);
      event.samples += this.samples;
    }
    this.event = this.own = this.leaf = null;
  }

  private countAddress(leaf: FrameLine, lane: number): void {
    if (leaf.path === null || this.addresses.isEmpty()) return;
    leaf.site ??= this.addresses.site(leaf.path, leaf.address, leaf.frame, leaf === this.leaf);
    if (leaf.site === null) return;
    const counted = (leaf.site.lanes[lane] ??= { samples: 0, weight: 0 });
    counted.samples += this.samples;
    counted.weight += this.weight;
  }
}

function phaseFinder({ windows = [], outside }: ScriptOptions): (seconds: number) => number {
  const otherwise = outside === "drop" ? DROPPED : PHASE_CODES.indexOf(outside ?? null);
  if (windows.length === 0) return () => otherwise;
  return (seconds) => {
    const ns = seconds * 1e9;
    const found = windows.find(({ startNs, endNs }) => startNs <= ns && ns < endNs);
    return found ? PHASE_CODES.indexOf(found.phase) : otherwise;
  };
}
