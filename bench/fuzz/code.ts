import type { Architecture } from "../../src/features/mix/instructions/classes.ts";
import { openCodeFile } from "../../src/features/mix/binary/code-file.ts";
import { loopsIn } from "../../src/features/mix/instructions/control-flow.ts";
import { functionTable } from "../../src/features/mix/binary/function-table.ts";
import type { Instruction } from "../../src/features/mix/instructions/instruction.ts";
import { disassemble } from "../../src/features/mix/binary/objdump.ts";
import { QemuLog } from "../../src/features/mix/bases/qemu-log.ts";
import { fixtures, holding, linesOf, type Parsers } from "./parser.ts";

/** Little-endian numbers, each as wide in bytes as its digit in `widths`. */
function fields(widths: string, ...values: number[]): Buffer {
  return Buffer.concat(
    values.map((value, index) =>
      Buffer.from(BigUint64Array.of(BigInt(value)).buffer, 0, Number(widths[index])),
    ),
  );
}

/** A linked x86-64 file with `count` functions, a build id, a loader and an unwind index. */
export function elf(count: number): Buffer {
  const symbols = Array.from({ length: count }, (_, n) =>
    fields("411288", 1, 0x12, 0, 1, 16 * n, 16),
  );
  const contents = [
    Buffer.from("\0dot\0.text\0/ld\0\0"),
    Buffer.concat([fields("444", 4, 4, 3), Buffer.from("GNU\0abcd")]),
    fields("44444", 0x3b031b01, 0, 1, 8, 0),
    Buffer.concat(symbols),
  ];
  const [segmentsAt, sectionsAt, contentsAt] = [64, 64 + 4 * 56, 64 + 4 * 56 + 4 * 64];
  const place = (index: number): [offset: number, size: number] => [
    contentsAt + Buffer.concat(contents.slice(0, index)).length,
    contents[index]?.length ?? 0,
  ];
  const segment = (type: number, flags: number, offset: number, size: number): Buffer =>
    fields("44888888", type, flags, offset, 0, 0, size, size, 0);
  const section = (type: number, flags: number, offset: number, size: number): Buffer =>
    fields("4488884488", 5, type, flags, 0, offset, size, 2, 0, 0, 0);
  return Buffer.concat([
    Buffer.from("\x7fELF\x02\x01\x01".padEnd(16, "\0"), "latin1"),
    fields("2248884222222", 3, 62, 1, 0, segmentsAt, sectionsAt, 0, 64, 56, 4, 64, 4, 2),
    segment(1, 5, 0, 16 * count),
    segment(3, 4, contentsAt + 11, 4),
    segment(4, 4, ...place(1)),
    segment(0x6474e550, 4, ...place(2)),
    section(0, 0, 0, 0),
    section(1, 6, 0, 16 * count),
    section(3, 0, ...place(0)),
    section(2, 0, ...place(3)),
    ...contents,
  ]);
}

const ELF = elf(3);
const OTHER_FILES: readonly Buffer[] = [
  Buffer.concat([Buffer.from(`!<arch>\n${"a.o/".padEnd(48)}${"64".padEnd(10)}\`\n`), ELF], 132),
  Buffer.from(`cafebabe0000000201000007${"00".repeat(16)}0100000c`, "hex"),
  Buffer.from(`${"MZ".padEnd(60, "\0")}\x40\0\0\0PE\0\0\x64\x86`, "latin1"),
];

export const CODE: Parsers = {
  elf: {
    form: "binary",
    seeds: [...OTHER_FILES, ...Array.from({ length: 12 }, () => ELF)],
    async read(input) {
      const target = holding(input);
      const file = await openCodeFile(target, "/a");
      const spans = file?.elf ? await functionTable(target, "/a", file.elf) : [];
      return file && [file, spans.map(({ start, end }) => [start, end - start])];
    },
  },
  objdump: {
    form: "text",
    seeds: fixtures("parsers/objdump-x86-64.txt", "parsers/objdump-aarch64.txt"),
    async read(input) {
      const architecture: Architecture = input.includes("aarch64") ? "aarch64" : "x86-64";
      const [code, lines]: [Instruction[], number[]] = [[], []];
      await disassemble({
        tool: { program: "objdump", family: "gnu", target: holding(input, input), path: "/a" },
        file: { path: "/a", name: "a", architecture, format: "elf", elf: null },
        onInstruction: (instruction) => code.push(instruction),
        onSource: (_path, line) => lines.push(line),
      });
      return code.length > 0 ? [code.map(({ address }) => address), lines, loopsIn(code)] : null;
    },
  },
  "qemu-log": {
    form: "text",
    seeds: fixtures("parsers/qemu.txt"),
    read(input) {
      const log = new QemuLog();
      for (const line of linesOf(input)) log.read(line);
      const executed = [...log.executed()].map(([mapping, code]) => [mapping, [...code]]);
      return log.blocksRun === 0 ? null : [log.blocksRun, log.marks, executed];
    },
  },
};
