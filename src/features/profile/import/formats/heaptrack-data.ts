/**
 * heaptrack's data file. A line is a letter and hexadecimal numbers: `s` a string, `i` an address
 * with its frames, `t` a stack as an address and a parent, `a` a size and a stack, and `+` and `-`
 * one allocation and release of such an `a`. Strings, addresses and stacks count from 1.
 */
import { InputError } from "../../../../system/errors.ts";
import type { Warning } from "../../../../system/events.ts";
import type { Target } from "../../../../system/target/target.ts";
import { type HeapReport, type HeapSite, leadingSites } from "../../data/heap-report.ts";
import { demangle } from "../demangle.ts";
import type { ImportOptions } from "../imported.ts";
import { MAX_HEAP_NAMING_CHARS, MAX_HEAP_STACKS } from "../limits.ts";
import { cutShort, feedLines, NEWLINE, Skipped, SPACE } from "../lines.ts";
import { frameOf, libraryName, withoutSignature } from "../names.ts";

const [PLUS, MINUS, LETTER_T] = [43, 45, 116];
/** The address space of a process. */
const MAX_ALLOCATION_BYTES = 2 ** 47;
/** These allocate on behalf of their caller, which is the one to name. */
const ALLOCATOR_WRAPPER =
  /^(?:operator new|_Zn[wa]|(?:std|__gnu_cxx|alloc|core|hashbrown)::|<(?:alloc|core|std|hashbrown)::|_ZNK?S[tas]|_ZSt|_ZN(?:9__gnu_cxx|5alloc|4core|3std)|__r(?:ust|dl)_|(?:__GI_)?_*(?:strn?dup|posix_memalign)$|ggml_(?:aligned_)?[mc]alloc$)/;

interface Place {
  name: string;
  path: string;
  location: string | null;
}

interface Usage extends Place {
  allocations: number;
  temporary: number;
  heldBytes: number;
  /** What it held at the heap's peak of this number. It is brought up to date before a change. */
  peakBytes: number;
  peak: number;
}

export function isHeaptrackData(lines: readonly string[]): boolean {
  return /^v [\da-f]+ [\da-f]+$/.test(lines[0] ?? "") && /^[XxIs] /.test(lines[1] ?? "");
}

export async function readHeaptrackData(
  target: Target,
  chunks: AsyncIterable<Buffer>,
  options: ImportOptions,
): Promise<{ heap: HeapReport; warnings: Warning[] }> {
  const heap = new Heap();
  await feedLines(chunks, (lines) => heap.feed(lines), heap.skipped);
  const leaders = leadingSites(heap.sites());
  const names = leaders.map(({ name }) => withoutSignature(name));
  const spelled = await demangle(target, names, options.signal);
  const { command, allocations, temporary, peakBytes, heldBytes } = heap;
  const cut = heap.complete ? [] : [cutShort("later allocations may be missing")];
  return {
    heap: {
      command,
      allocations,
      temporaryAllocations: temporary,
      peakBytes,
      leakedBytes: heldBytes,
      sites: leaders.map((site, index) => ({ ...site, name: spelled[index] ?? site.name })),
    },
    warnings: [...cut, ...heap.skipped.warnings()],
  };
}

class Heap {
  readonly skipped = new Skipped();
  command: string | null = null;
  complete = false;
  allocations = 0;
  temporary = 0;
  heldBytes = 0;
  peakBytes = 0;

  private sizedStrings = true;
  private readonly strings: string[] = [""];
  private readonly usages = new Map<string, Usage>();
  private readonly nowhere: Usage = this.usageAt({ name: "", path: "", location: null });
  /** For each address and each stack: whom to charge, or `null` if it holds only wrappers of the allocator. */
  private readonly addresses: (Usage | null)[] = [null];
  private readonly stacks: (Usage | null)[] = [null];
  private readonly sizes: number[] = [];
  private readonly owners: Usage[] = [];
  /** How many of each size and stack are held. What is not held cannot be released. */
  private readonly live: number[] = [];
  private namingChars = 0;
  private lastAllocated = -1;
  private peaks = 0;

  /** Nearly all lines are `+`, `-` or `t`, and those are read without making a string. */
  feed(bytes: Buffer): void {
    for (let at = 0; at < bytes.length; ) {
      const start = at;
      const sign = bytes[at];
      let index = 0;
      let parent = 0;
      if ((sign === PLUS || sign === MINUS || sign === LETTER_T) && bytes[at + 1] === SPACE) {
        for (at += 2; (bytes[at] ?? 0) >= 48; at++) index = 16 * index + hexDigit(bytes[at] ?? 0);
      }
      if (sign === LETTER_T && bytes[at] === SPACE) {
        for (at++; (bytes[at] ?? 0) >= 48; at++) parent = 16 * parent + hexDigit(bytes[at] ?? 0);
      }
      const whole = at > start + 2 && (bytes[at] ?? 0) < SPACE;
      const end = whole && bytes[at] === NEWLINE ? at : bytes.indexOf(NEWLINE, start);
      if (whole && sign === LETTER_T && index + parent < 2 ** 32) this.addStack(index, parent);
      else if (whole && sign !== LETTER_T && (this.live[index] ?? -1) >= (sign === PLUS ? 0 : 1))
        this.change(index, sign === PLUS);
      else this.define(bytes.toString("utf8", start, end).trimEnd());
      at = end + 1;
    }
  }

  private addStack(address: number, parent: number): void {
    this.checkRoom();
    this.stacks.push(this.addresses[address] ?? this.stacks[parent] ?? null);
  }

  private checkRoom(): void {
    if (this.stacks.length + this.sizes.length > MAX_HEAP_STACKS) throw tooLarge("stacks");
  }

  private change(index: number, allocated: boolean): void {
    const owner = this.upToDate(this.owners[index] as Usage);
    const bytes = (this.sizes[index] ?? 0) * (allocated ? 1 : -1);
    this.live[index] = (this.live[index] ?? 0) + (allocated ? 1 : -1);
    owner.heldBytes += bytes;
    this.heldBytes += bytes;
    if (allocated) {
      owner.allocations++;
      this.allocations++;
    } else if (index === this.lastAllocated) {
      owner.temporary++;
      this.temporary++;
    }
    this.lastAllocated = allocated ? index : -1;
    if (this.heldBytes > this.peakBytes) {
      this.peakBytes = this.heldBytes;
      this.peaks++;
    }
  }

  private upToDate(usage: Usage): Usage {
    if (usage.peak !== this.peaks) usage.peakBytes = usage.heldBytes;
    usage.peak = this.peaks;
    return usage;
  }

  private define(line: string): void {
    const [kind, rest] = [line.charAt(0), line.slice(2)];
    const numbers = /[vita]/.test(kind) ? rest.split(" ").map((word) => parseInt(word, 16)) : [];
    const [first = 0, second = 0] = numbers;
    if (kind === "s" || kind === "i") this.namingChars += line.length;
    if (this.namingChars > MAX_HEAP_NAMING_CHARS) throw tooLarge("names and addresses");
    const sound = numbers.every((number) => number >= 0 && number <= 2 ** 64);
    if (!sound || (kind === "a" && first > MAX_ALLOCATION_BYTES)) this.skipped.add(line);
    else if (kind === "v") this.sizedStrings = second >= 3;
    else if (kind === "X") this.command = rest;
    else if (kind === "s") this.strings.push(this.sizedStrings ? rest.replace(/^\w+ ?/, "") : rest);
    else if (kind === "i") this.addresses.push(this.ownerAt(numbers));
    else if (kind === "t") this.addStack(first, second);
    else if (kind === "a") {
      this.checkRoom();
      this.sizes.push(first);
      this.live.push(0);
      this.owners.push(this.stacks[second] ?? this.nowhere);
    } else if (line.startsWith("# ips:")) this.complete = true;
    else if (kind === "x" || kind === "m") {
      const fix = "Run `heaptrack --interpret` on it, as heaptrack said when it wrote it.";
      throw new InputError("heaptrack-raw", "This is heaptrack's raw data, with no symbols.", fix);
    } else if (!/^(?:$|[#cRIAS])/.test(line)) this.skipped.add(line);
  }

  /** After the address and its file come a function, a source file and a line, the innermost first. */
  private ownerAt([, file = 0, ...frames]: readonly number[]): Usage | null {
    const path = this.strings[file] ?? "";
    if (frames.length === 0)
      return /libstdc\+\+|libc\+\+/.test(path)
        ? null
        : this.usageAt({ name: "", path, location: null });
    for (let at = 0; at < frames.length; at += 3) {
      const [name = "", source] = frames.slice(at, at + 2).map((index) => this.strings[index]);
      const inLibrary = /\/include\/c\+\+\/|^\/rustc\//.test(source ?? "");
      if (inLibrary || ALLOCATOR_WRAPPER.test(withoutSignature(name))) continue;
      return this.usageAt({ name, path, location: source ? `${source}:${frames[at + 2]}` : null });
    }
    return null;
  }

  private usageAt({ name, path, location }: Place): Usage {
    const key = `${name}\n${path}\n${location}`;
    // One literal gives all usages one shape. Spread ones each get their own, and are slow to update.
    const usage = this.usages.get(key) ?? {
      name,
      path,
      location,
      allocations: 0,
      temporary: 0,
      heldBytes: 0,
      peakBytes: 0,
      peak: 0,
    };
    this.usages.set(key, usage);
    return usage;
  }

  sites(): HeapSite[] {
    return [...this.usages.values()].map((usage) => {
      const { location, allocations, temporary, peakBytes } = this.upToDate(usage);
      const { name, library } = frameOf(usage.name, libraryName(usage.path));
      return { name, library, location, allocations, temporaryAllocations: temporary, peakBytes };
    });
  }
}

function tooLarge(what: string): InputError {
  const message = `This heaptrack file holds more ${what} than llamatach reads.`;
  return new InputError("profile-too-large", message, "Give the text of `heaptrack_print` for it.");
}

function hexDigit(byte: number): number {
  if (byte <= 57) return byte - 48;
  return byte >= 97 && byte <= 102 ? byte - 87 : Number.NaN;
}
