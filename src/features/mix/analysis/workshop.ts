/** Chooses where each file is disassembled: on its own machine, or else from a copy on this one. */
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { LlamatachError } from "../../../system/errors.ts";
import type { Observed } from "../../../system/events.ts";
import { localTarget } from "../../../system/target/local.ts";
import type { Held, Target } from "../../../system/target/target.ts";
import type { CodeFile } from "./code-file.ts";
import { type Disassembler, findDisassembler } from "./disassembler.ts";

export interface Workshop {
  target: Target;
  toolFor: (file: CodeFile) => Promise<Disassembler>;
}

/** Any copies last only as long as `work`. */
export async function inWorkshop<T>(
  target: Target,
  { signal, onEvent }: Observed,
  work: (workshop: Workshop) => Promise<T>,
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
    return await work({ target, toolFor: (file) => once(tools, file.path, () => prepare(file)) });
  } finally {
    await Promise.allSettled(folders.map(async (folder) => (await folder).release()));
  }
}

function once<T>(made: Map<string, T>, key: string, make: () => T): T {
  if (!made.has(key)) made.set(key, make());
  return made.get(key) as T;
}
