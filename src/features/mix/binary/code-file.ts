/** Recognises a file of machine code by its content. */
import { InputError } from "../../../system/errors.ts";
import type { Command, Target } from "../../../system/target/target.ts";
import type { Architecture } from "../instructions/classes.ts";
import { type Elf, readElf } from "./elf.ts";

export interface CodeFile {
  path: string;
  /** Without its folder. */
  name: string;
  architecture: Architecture;
  format: "elf" | "mach-o" | "universal" | "pe";
  /** `null` unless it is a linked ELF file, whose functions can be read one by one. */
  elf: Elf | null;
}

type Heading = { format: CodeFile["format"]; machine: number; linked?: boolean };

const HEAD_BYTES = 4096;
const MACHINES: Readonly<Record<number, Architecture>> = {
  62: "x86-64", // ELF
  183: "aarch64",
  0x01000007: "x86-64", // Mach-O
  0x0100000c: "aarch64",
  0x8664: "x86-64", // PE
  0xaa64: "aarch64",
};

export function fileName(path: string): string {
  return path.replace(/^.*[/\\]/s, "");
}

/** `null` if it holds no machine code. Code that is damaged, or for another CPU, is an error. */
export async function openCodeFile(target: Target, given: string): Promise<CodeFile | null> {
  const path = target.resolve(given);
  const [facts] = await target.stat([path]);
  if (facts?.kind !== "file") return null;
  const head = await target.read(path, 0, HEAD_BYTES);
  try {
    const archive = head.toString("latin1", 0, 8) === "!<arch>\n";
    const heading = archive ? await firstMember(target, path) : headingOf(target, head);
    if (!heading) return null;
    const architecture = MACHINES[heading.machine];
    if (!architecture) {
      const message = `${given} holds code for neither x86-64 nor AArch64.`;
      throw new InputError("other-architecture", message, "Give a 64-bit build for one of them.");
    }
    const elf = heading.linked ? await readElf(target, path, head) : null;
    return { path, name: fileName(path), architecture, format: heading.format, elf };
  } catch (error) {
    throw error instanceof RangeError ? damaged(given) : error;
  }
}

/** The file that a command would start, if it is one of machine code. */
export async function programFile(
  target: Target,
  { argv, cwd }: Command,
): Promise<CodeFile | null> {
  const [name = ""] = argv;
  const beside = cwd && !name.startsWith("/") ? `${cwd}/${name}` : name;
  const [path] = name.includes("/") ? [beside] : await target.which(name);
  return path ? openCodeFile(target, path) : null;
}

export function damaged(path: string): InputError {
  const message = `${path} is cut short or damaged.`;
  return new InputError("binary-damaged", message, "Build it or copy it again.");
}

function headingOf(target: Target, head: Buffer): Heading | null {
  if (head.length < 8) return null;
  const magic = head.readUInt32BE(0);
  if (magic === 0x7f454c46) {
    const wideAndLittle = head[4] === 2 && head[5] === 1;
    const machine = wideAndLittle ? head.readUInt16LE(18) : 0;
    return { format: "elf", machine, linked: [2, 3].includes(head.readUInt16LE(16)) };
  }
  if (magic === 0xcffaedfe) return { format: "mach-o", machine: head.readUInt32LE(4) };
  // Java's classes have this magic too, then a version of 45 or more.
  if (magic === 0xcafebabe && head.readUInt32BE(4) < 45) {
    const length = head.readUInt32BE(4);
    const machines = Array.from({ length }, (_, index) => head.readUInt32BE(8 + 20 * index));
    const own = target.arch === "arm64" ? "aarch64" : "x86-64";
    const machine =
      machines.find((one) => MACHINES[one] === own) ?? machines.find((one) => MACHINES[one]);
    return { format: "universal", machine: machine ?? 0 };
  }
  if (magic >>> 16 !== 0x4d5a || head.length < 64) return null;
  const at = head.readUInt32LE(60);
  const signed = head.toString("latin1", at, at + 4) === "PE\0\0";
  return signed ? { format: "pe", machine: head.readUInt16LE(at + 4) } : null;
}

/** An archive's objects follow its index and its table of long names. */
async function firstMember(target: Target, path: string): Promise<Heading | null> {
  for (let [at, member] = [8, 0]; member < 4; member++) {
    const head = await target.read(path, at, HEAD_BYTES);
    const size = Number.parseInt(head.toString("latin1", 48, 58), 10);
    if (!(size >= 0)) break;
    // BSD's ar puts a long name, `#1/LENGTH`, before the content.
    const nameLength = Number(/^#1\/(\d+)/.exec(head.toString("latin1", 0, 16))?.[1] ?? 0);
    const heading = headingOf(target, head.subarray(60 + nameLength));
    if (heading) return { ...heading, linked: false };
    at += 60 + size + (size % 2);
  }
  return null;
}
