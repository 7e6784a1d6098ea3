/** Holds our class of every instruction in some files against the oracle's. */
import { execFile, execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Architecture } from "../../src/features/mix/instructions/classes.ts";
import { openCodeFile } from "../../src/features/mix/binary/code-file.ts";
import { findDisassembler } from "../../src/features/mix/binary/find-objdump.ts";
import { disassemble } from "../../src/features/mix/binary/objdump.ts";
import { localTarget } from "../../src/system/target/local.ts";

export interface Agreement {
  name: string;
  instructions: number;
  /** What no decoder confirms is wrong, and so is what we could not class. */
  agreed: number;
  /** Those that Capstone could not judge. */
  byIced: number;
  /** Of the file's code, by readelf: what we never saw cannot hide among the right ones. */
  bytesRead: number;
  codeBytes: number;
  /** The commonest first. */
  disputes: string[];
}

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

export function cpuLibraries(platform: "linux-x64" | "linux-arm64"): string[] {
  const folder = here(`../../node_modules/@node-llama-cpp/${platform}/bins/${platform}`);
  const names = readdirSync(folder).filter((name) => name.startsWith("libggml-cpu"));
  return names.map((name) => join(folder, name));
}

/** Each distinct encoding is judged once. */
export async function agreement(
  python: string,
  architecture: Architecture,
  paths: readonly string[],
): Promise<Agreement[]> {
  const encodings = new Map<string, { ours: string; text: string; counts: number[] }>();
  const results: Agreement[] = [];
  for (const [index, path] of paths.entries()) {
    const file = await openCodeFile(localTarget, path);
    if (!file) throw new Error(`${path} holds no code`);
    await disassemble({
      file,
      tool: await findDisassembler(localTarget, file),
      onInstruction: ({ kind, text }, bytes) => {
        let entry = encodings.get(bytes);
        if (!entry) encodings.set(bytes, (entry = { ours: kind.class, text, counts: [] }));
        entry.counts[index] = (entry.counts[index] ?? 0) + 1;
      },
    });
    const empty = { instructions: 0, agreed: 0, byIced: 0, bytesRead: 0, disputes: [] };
    results.push({ name: file.name, ...empty, codeBytes: codeBytes(path) });
  }
  const inFileOrder = [...encodings.keys()].map((bytes) =>
    architecture === "aarch64"
      ? Buffer.from(bytes, "hex").swap32().toString("hex")
      : bytes.replaceAll(" ", ""),
  );
  const verdicts = await judged(python, architecture, inFileOrder);
  const disputes = results.map(() => new Map<string, number>());
  [...encodings.values()].forEach(({ ours, text, counts }, row) => {
    const [theirs, decoder] = (verdicts[row] ?? "").split(" ");
    counts.forEach((count, index) => {
      const [result, own] = [results[index] as Agreement, disputes[index]];
      result.instructions += count;
      result.bytesRead += (count * (inFileOrder[row]?.length ?? 0)) / 2;
      if (decoder === "iced") result.byIced += count;
      const dispute = `${text.split(" ")[0]}: ours ${ours}, theirs ${verdicts[row]}`;
      if (ours === theirs) result.agreed += count;
      else own?.set(dispute, (own.get(dispute) ?? 0) + count);
    });
  });
  return results.map((result, index) => ({
    ...result,
    disputes: [...(disputes[index] ?? [])]
      .sort((a, b) => b[1] - a[1])
      .map(([text, count]) => `${count} ${text}`),
  }));
}

/** Python is slow, so each core takes a part. */
async function judged(
  python: string,
  architecture: Architecture,
  encodings: string[],
): Promise<string[]> {
  const length = availableParallelism();
  const size = Math.ceil(encodings.length / length);
  const parts = Array.from({ length }, async (_, index) => {
    const part = encodings.slice(index * size, (index + 1) * size);
    const running = promisify(execFile)(python, [here("judge.py"), architecture], {
      maxBuffer: 2 ** 28,
    });
    running.child.stdin?.end(part.join("\n"));
    return (await running).stdout.split("\n").slice(0, part.length);
  });
  return (await Promise.all(parts)).flat();
}

function codeBytes(path: string): number {
  const listing = execFileSync("readelf", ["-SW", path], { encoding: "utf8", maxBuffer: 2 ** 28 });
  // [12] .text  PROGBITS  0000000000012340 012340 0d1a2f 00  AX  0   0 64
  const sizes = [...listing.matchAll(/PROGBITS +\w+ \w+ (\w+) \w+ +AX/g)];
  return sizes.reduce((sum, [, size = ""]) => sum + Number.parseInt(size, 16), 0);
}
