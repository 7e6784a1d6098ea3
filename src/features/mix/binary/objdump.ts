/** Runs objdump, and turns its lines into instructions. */
import { WorkError } from "../../../system/errors.ts";

import { aarch64Instruction } from "../instructions/aarch64.ts";
import type { CodeFile } from "./code-file.ts";
import { type Disassembler, gnuMachine } from "./find-objdump.ts";
import { codeSegments } from "./elf.ts";
import { hex, type Instruction, type Range, rangeAt } from "../instructions/instruction.ts";
import { eachLine } from "./output-lines.ts";
import { isOnlyPrefix, x86Instruction } from "../instructions/x86.ts";
import { KIB } from "../../../system/units.ts";

export interface DisassemblyRequest {
  tool: Disassembler;
  file: CodeFile;
  /** Default: all the code. */
  range?: Range | undefined;
  /** Symbols may be left unread, which takes a large library from a second to milliseconds. */
  bare?: boolean;
  signal?: AbortSignal | undefined;
  onInstruction: (instruction: Instruction, bytes: string) => void;
  onLabel?: (symbol: string) => void;
  /** Asks for source lines. It is called before the instructions of each. */
  onSource?: (path: string, line: number) => void;
}

//    2000a:	c5 f1 ef c9          	vpxor  xmm1,xmm1,xmm1
//      8b8:	a5434002 	ld1w	{z2.s}, p0/z, [x0, x3, lsl #2]
const INSTRUCTION = /^ *([\da-f]{1,16}):\s([\da-f]{8}|[\da-f]{2}(?: [\da-f]{2})*) *\t(.*)/s;
// 00000000000008a0 <dot>:
const LABEL = /^[\da-f]+ <(.*)>:\s*$/;
// _dot:
const UNIVERSAL_LABEL = /^(_\S+|[-+]\[.*\]):\s*$/;
// /src/dot.c:3 (discriminator 3)
const SOURCE = /^(?:; )?(\S.*):(\d{1,9})(?: \(discriminator \d+\))?\s*$/;
// inlined by /src/dot.c:9 (dot)
const INLINED = /^inlined by ([^:]+):(\d{1,9}) \(/;
/** An intrinsic's own line says nothing, so its caller's is given where objdump knows it. */
const INTRINSICS = /(?:intrin|\/arm_\w+)\.h$/;
/** An instruction has at most 15 bytes, so a longer run of prefixes is data. */
const LONGEST_BYTES_CHARS = 3 * 15 - 1;
/** What the assembler marked as data among Arm code. An unknown instruction is `.inst`. */
const DATA = /^\.(?:word|short|byte|long)\b/;
/** LLVM decodes only the extensions that it is told of. `all` came in version 15. */
const LLVM_ARM = "--mattr=+v8.6a,+sve2,+sme,+fullfp16,+fp16fml,+crypto,+all";

export async function disassemble(reading: DisassemblyRequest): Promise<void> {
  const { tool, file, signal } = reading;
  signal?.throwIfAborted();
  const argv = [tool.program, ...flagsFor(reading), tool.path];
  const child = tool.target.spawn({ argv, env: { LC_ALL: "C" } });
  const { code, tail, startError } = await eachLine(child, lineReader(reading), signal);
  if (code === 0) return;
  const cause = startError ?? (tail.trim().split("\n").at(-1) || "it gave no reason");
  const message = `${tool.program} could not disassemble ${file.name}: ${cause}`;
  throw new WorkError("objdump-failed", message, "Check that the file is whole.");
}

function flagsFor({ tool, file, range, bare, onSource }: DisassemblyRequest): string[] {
  const x86 = file.architecture === "x86-64";
  const flags = [
    ...(x86 ? ["-M", "intel"] : []),
    ...(onSource ? ["-l"] : []),
    ...(range ? [`--start-address=${hex(range.start)}`, `--stop-address=${hex(range.end)}`] : []),
  ];
  if (tool.family === "llvm") {
    const slice = file.format === "universal" ? [`--arch=${x86 ? "x86_64" : "arm64"}`] : [];
    return ["-d", ...slice, ...(x86 ? [] : [LLVM_ARM]), ...flags];
  }
  const segment = file.elf && range && rangeAt(codeSegments(file.elf), range.start);
  if (!segment || segment.start < segment.offset || (!bare && file.elf?.sections.length)) {
    return ["-d", "-w", ...flags, ...(onSource ? ["--inlines"] : [])];
  }
  const shift = `--adjust-vma=${hex(segment.start - segment.offset)}`;
  return ["-D", "-w", "-b", "binary", "-m", gnuMachine(file), shift, ...flags];
}

function lineReader({
  file,
  onInstruction,
  onLabel,
  onSource,
}: DisassemblyRequest): (line: string) => void {
  let prefix: { address: number; bytes: string; text: string } | null = null;
  // objdump repeats the callers for each instruction, and the innermost line only when it changes.
  let [innermost, given] = ["", ""];
  return (line) => {
    const found = INSTRUCTION.exec(line);
    if (!found) {
      const label = (LABEL.exec(line) ?? UNIVERSAL_LABEL.exec(line))?.[1];
      if (label !== undefined) return onLabel?.(label);
      const caller = onSource && INLINED.exec(line);
      const source = caller ?? (onSource && SOURCE.exec(line));
      if (!source || (caller && !INTRINSICS.test(given))) return;
      given = source[1] ?? "";
      if (!caller) innermost = given;
      return onSource?.(given, Number(source[2]));
    }
    given = innermost;
    let [address, bytes] = [Number.parseInt(found[1] ?? "", 16), found[2] ?? ""];
    let text = (found[3] ?? "").replace(/\s+/g, " ").trim();
    if (file.architecture === "aarch64") {
      // LLVM before 16 writes the four bytes in the order of the file.
      const word = bytes.split(" ").reverse().join("");
      if (word.length < 8 || DATA.test(text)) return;
      return onInstruction(aarch64Instruction(address, Number.parseInt(word, 16), text), word);
    }
    if (prefix) {
      [address, bytes, text] = [
        prefix.address,
        `${prefix.bytes} ${bytes}`,
        `${prefix.text} ${text}`,
      ];
    }
    prefix =
      bytes.length < LONGEST_BYTES_CHARS && isOnlyPrefix(text) ? { address, bytes, text } : null;
    if (!prefix) onInstruction(x86Instruction(address, bytes, text), bytes);
  };
}

/** Reading through a gap this small costs less than starting objdump again. */
const BRIDGED_BYTES = 4 * KIB;
const SIDE_BY_SIDE = 4;

/** Disassembles each of `ranges`, which must not overlap, and nothing of the rest of the file. */
export async function readRanges(
  reading: Pick<DisassemblyRequest, "tool" | "file" | "bare" | "signal">,
  ranges: readonly Range[],
): Promise<Instruction[][]> {
  const filled = ranges.map(({ start, end }) => ({ start, end, code: [] as Instruction[] }));
  const sorted = filled.toSorted((a, b) => a.start - b.start);
  const queue: Range[] = [];
  for (const { start, end } of sorted) {
    const last = queue.at(-1);
    if (last && start - last.end <= BRIDGED_BYTES) last.end = end;
    else queue.push({ start, end });
  }
  const onInstruction = (instruction: Instruction): void => {
    rangeAt(sorted, instruction.address)?.code.push(instruction);
  };
  const work = async (): Promise<void> => {
    for (let range = queue.pop(); range; range = queue.pop()) {
      await disassemble({ ...reading, range, onInstruction });
    }
  };
  await Promise.all(Array.from({ length: SIDE_BY_SIDE }, work));
  return filled.map(({ code }) => code);
}
