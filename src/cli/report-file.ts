/** The file that a report is written to. */
import { open, realpath } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { InputError, messageOf, WorkError } from "../core/errors.ts";
import { checkWritable } from "../runs/export.ts";
import { storePaths } from "../store/paths.ts";

/** Call it before the work. `source` is what the report is of, which may be a file too. */
export async function checkReportFile(path: string, source: string | null): Promise<void> {
  await checkWritable(path);
  const [file, input] = [await real(path), await real(source ?? "")];
  const { runs, baselines } = storePaths();
  const stores = await Promise.all([runs, baselines].map(real));
  const cause =
    (file === input && "it is the file being read") ||
    (stores.includes(await real(dirname(file))) && "llamatach keeps its runs in that folder") ||
    ((await isModel(path)) && "it is a model");
  if (cause)
    throw new InputError("bad-output", `Cannot write ${path}: ${cause}.`, "Name another file.");
}

export async function writeReportFile(path: string, text: string): Promise<void> {
  await writeFileAtomic(path, text).catch((error: unknown) => {
    const fix = "Name a file in a folder that you can write to.";
    throw new WorkError("bad-output", `Cannot write ${path}: ${messageOf(error)}`, fix);
  });
}

function real(path: string): Promise<string> {
  return realpath(path).catch(() => resolve(path));
}

/** Ollama's models have no extension. */
async function isModel(path: string): Promise<boolean> {
  const file = await open(path).catch(() => null);
  try {
    return (await file?.read(Buffer.alloc(4), 0, 4, 0))?.buffer.toString("latin1") === "GGUF";
  } finally {
    await file?.close();
  }
}
