/** Counts what ran from qemu-user's log of `in_asm,exec,nochain,page,strace`, a line at a time. */

export interface Executed {
  word: number;
  text: string;
  count: number;
}

/** From `start` to `end`, memory holds the file from `offset` on. */
export interface Mapping {
  start: number;
  end: number;
  offset: number;
  path: string;
}

/** A run of instructions that qemu translated as one, and that always runs to its end. */
interface Block {
  start: number;
  instructions: { word: number; text: string }[];
  runs: number;
  mapping: Mapping | null;
}

// 0x55000008c0:  8b040063  add      x3, x3, x4
const INSTRUCTION = /^0x([\da-f]+): +([\da-f]{8}) *(.*)/;
// Built without Capstone, qemu gives an address, then `OBJD-T: 5f0000f1cd010054`.
const ADDRESS = /^0x([\da-f]{1,16}):/;
// 29661 openat(AT_FDCWD,"/lib/libm.so.6",O_RDONLY|O_CLOEXEC) = 4
const OPEN = /^\d+ openat\(\w+,"(.*)",[^"]*\) = (\d+)$/;
// 29661 mmap(0x0000005502880000,589936,PROT_EXEC|PROT_READ,MAP_PRIVATE|MAP_FIXED,4,0)
const MAP =
  /^\d+ mmap\(\w+,(\d{1,19}),(?=[\w|]*PROT_EXEC)[\w|]+,[\w|]+,(\d+),(0x[\da-f]{1,16}|\d{1,19})\)/;
// Another thread may write between a call and its result.
const CUT_IN = /Trace \d+: |Stopped execution |-{16}$/;

export class QemuLog {
  blocksRun = 0;
  /** Where the program's own code was loaded, and where its loader starts. */
  readonly marks: { start_code?: number; entry?: number } = {};
  private readonly blocks: Block[] = [];
  /** By the address in hex, padded as the log has it. */
  private readonly current = new Map<string, Block>();
  private readonly mappings: Mapping[] = [];
  private readonly opened = new Map<string, string>();
  private mapping: Omit<Mapping, "start"> | null = null;
  private translating: Block | null = null;

  read(line: string): void {
    // Trace 0: 0x7feefc0a7940 [0000000001009331/00000055000008b8/00000001/00000200] dot
    if (line.startsWith("Trace ")) {
      const at = line.indexOf("/") + 1;
      this.count(line.slice(at, line.indexOf("/", at)), 1);
    } else if (line.startsWith("0x") || line.startsWith("OBJD-T: ")) this.translate(line);
    else if (line.startsWith("IN:") || line === "") this.translating = null;
    // Stopped execution of TB chain before 0x7feefc0a7940 [00000055000008b8] dot
    else if (line.startsWith("Stopped ")) this.count(/\[(\w+)\]/.exec(line)?.[1] ?? "", -1);
    else this.readAside(line);
  }

  /** Each instruction that ran, by its address, for each library and for the rest. */
  executed(): Map<Mapping | null, Map<number, Executed>> {
    const all = new Map<Mapping | null, Map<number, Executed>>();
    for (const { start, instructions, runs, mapping } of this.blocks) {
      const own = all.get(mapping) ?? new Map<number, Executed>();
      all.set(mapping, own);
      instructions.forEach((instruction, index) => {
        const count = runs + (own.get(start + 4 * index)?.count ?? 0);
        if (count > 0) own.set(start + 4 * index, { ...instruction, count });
      });
    }
    return all;
  }

  private count(address: string, runs: number): void {
    const block = this.current.get(address.padStart(16, "0"));
    if (!block || block.runs + runs < 0) return;
    block.runs += runs;
    this.blocksRun += runs;
  }

  private translate(line: string): void {
    const address = ADDRESS.exec(line)?.[1];
    if (address !== undefined && !this.translating) {
      const start = Number.parseInt(address, 16);
      const mapping = this.mappings.findLast((one) => start >= one.start && start < one.end);
      this.translating = { start, instructions: [], runs: 0, mapping: mapping ?? null };
      this.blocks.push(this.translating);
      this.current.set(address.padStart(16, "0"), this.translating);
    }
    const [, , word, text = ""] = INSTRUCTION.exec(line) ?? [];
    const raw = address === undefined ? (line.slice(8).match(/[\da-f]{8}/g) ?? []) : [];
    const words = word
      ? [Number.parseInt(word, 16)]
      : raw.map((one) => Buffer.from(one, "hex").readUInt32LE());
    for (const one of words) {
      const decoded = text !== "" && !text.startsWith(".");
      const shown = decoded ? text.replace(/\s+/g, " ").trim() : `.inst 0x${one.toString(16)}`;
      this.translating?.instructions.push({ word: one, text: shown });
    }
  }

  private readAside(line: string): void {
    const [, mark, value] = /^(start_code|entry) +(0x[\da-f]{1,16})\b/.exec(line) ?? [];
    if (mark) this.marks[mark as "entry"] ??= Number(value);
    const [, path, descriptor] = OPEN.exec(line) ?? [];
    if (path && descriptor) this.opened.set(descriptor, path);
    const [, length, mapped = "", offset] = MAP.exec(line) ?? [];
    const file = this.opened.get(mapped);
    if (file) this.mapping = { path: file, end: Number(length), offset: Number(offset) };
    // The result comes after a table of pages.
    const result = this.mapping && /(?:^|\)) = (\S+)/.exec(line)?.[1];
    if (this.mapping && result) {
      const start = Number(result);
      if (start > 0 && start < 2 ** 64)
        this.mappings.push({ ...this.mapping, start, end: start + this.mapping.end });
      this.mapping = null;
    }
    const cut = line.search(CUT_IN);
    if (cut > 0) this.read(line.slice(cut));
  }
}
