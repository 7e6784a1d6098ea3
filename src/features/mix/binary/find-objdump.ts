/** Finds an objdump that reads a file's architecture and format. */
import { LlamatachError, WorkError } from "../../../system/errors.ts";
import type { Held, Target } from "../../../system/target/target.ts";
import type { CodeFile } from "./code-file.ts";
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Observed } from "../../../system/events.ts";
import { localTarget } from "../../../system/target/local.ts";

export interface Disassembler {
  program: string;
  family: "gnu" | "llvm";
  /** Where it runs, and where the file lies there. */
  target: Target;
  path: string;
}

const SPELLINGS = {
  "x86-64": { triple: "x86_64-linux-gnu", gnu: "i386:x86-64", llvm: /^\s+x86-64\s+- /m },
  aarch64: { triple: "aarch64-linux-gnu", gnu: "aarch64", llvm: /^\s+(?:aarch64|arm64)\s+- /m },
} as const;
/** Debian and Ubuntu may install only `llvm-objdump-19`. */
const LLVM_VERSIONS = Array.from({ length: 13 }, (_, index) => `llvm-objdump-${25 - index}`);
const PROBE_MS = 20_000;

export function gnuMachine({ architecture }: CodeFile): string {
  return SPELLINGS[architecture].gnu;
}

export async function findDisassembler(
  target: Target,
  file: CodeFile,
  signal?: AbortSignal,
): Promise<Disassembler> {
  const { triple, gnu, llvm } = SPELLINGS[file.architecture];
  const gnuReads = file.format === "elf" || (file.format === "pe" && gnu !== "aarch64");
  for (const names of [[`${triple}-objdump`, "objdump"], ["llvm-objdump"], LLVM_VERSIONS]) {
    const found = await Promise.all(names.map((name) => target.which(name)));
    for (const program of found.flatMap((paths) => paths.slice(0, 1))) {
      const asks = ["--version", "--help"].map((flag) => ({
        argv: [program, flag],
        env: { LC_ALL: "C" },
      }));
      const [version, help] = await target.run(asks, { timeoutMs: PROBE_MS, signal });
      // macOS has LLVM's under the plain name.
      if (llvm.test(version?.stdout ?? ""))
        return { program, family: "llvm", target, path: file.path };
      const machines = /supported architectures: (.*)/.exec(help?.stdout ?? "")?.[1]?.split(" ");
      if (gnuReads && machines?.includes(gnu))
        return { program, family: "gnu", target, path: file.path };
    }
  }
  const message = `No objdump here reads ${file.name}, which is ${file.architecture} code.`;
  throw new WorkError("no-objdump", message, installFix(target, file, gnuReads));
}

function installFix({ platform, arch }: Target, file: CodeFile, gnuReads: boolean): string {
  if (platform === "darwin") return "Install Apple's tools with: xcode-select --install";
  if (platform === "win32") return "Install LLVM with: winget install LLVM.LLVM";
  const native = (arch === "arm64") === (file.architecture === "aarch64");
  const cross = `binutils-${SPELLINGS[file.architecture].triple.replace("_", "-")}`;
  const name = gnuReads ? (native ? "binutils" : cross) : "llvm";
  return `Install ${name}; on Debian or Ubuntu: sudo apt install ${name}`;
}

export interface ObjdumpContext {
  target: Target;
  objdumpFor: (file: CodeFile) => Promise<Disassembler>;
}

/**
 * A file is disassembled on its own machine, or else from a copy on this one.
 * Any copies last only as long as `work`.
 */
export async function withObjdump<T>(
  target: Target,
  { signal, onEvent }: Observed,
  work: (context: ObjdumpContext) => Promise<T>,
): Promise<T> {
  const folders: Promise<Held & { path: string }>[] = [];
  const programs = new Map<string, Promise<Disassembler>>();
  const tools = new Map<string, Promise<Disassembler>>();
  const find = (file: CodeFile): Promise<Disassembler> =>
    findDisassembler(target, file, signal).catch((error: unknown) => {
      if (!target.remote || !(error instanceof LlamatachError)) throw error;
      return findDisassembler(localTarget, file, signal);
    });
  const prepare = async (file: CodeFile): Promise<Disassembler> => {
    const tool = await once(programs, `${file.architecture} ${file.format}`, () => find(file));
    if (tool.target === target) return { ...tool, path: file.path };
    onEvent?.({
      type: "status",
      message: `Fetching ${file.name}, since the target has no objdump`,
    });
    const folder = localTarget.scratch();
    folders.push(folder);
    const path = join((await folder).path, "code");
    await pipeline(target.stream(file.path), createWriteStream(path), { signal });
    return { ...tool, path };
  };
  try {
    return await work({
      target,
      objdumpFor: (file) => once(tools, file.path, () => prepare(file)),
    });
  } finally {
    await Promise.allSettled(folders.map(async (folder) => (await folder).release()));
  }
}

function once<T>(made: Map<string, T>, key: string, make: () => T): T {
  if (!made.has(key)) made.set(key, make());
  return made.get(key) as T;
}
