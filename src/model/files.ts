import { basename, join } from "node:path";
import { InputError, LlamatachError, messageOf, systemCode } from "../system/errors.ts";
import type { FileFacts, Target } from "../system/target/target.ts";
import { type Header, readHeader } from "./gguf/read.ts";
import type { Shard } from "./model.ts";
import { isMainFile } from "./shard-names.ts";

export interface GgufFile extends Header {
  shard: Shard;
}

/** `null` where nothing exists. */
export async function statFiles(
  paths: readonly string[],
  target: Target,
): Promise<(FileFacts | null)[]> {
  return target.stat(paths).catch((error: unknown) => {
    throw unreadable(paths[0] ?? "", error);
  });
}

export async function openFile(path: string, facts: FileFacts, target: Target): Promise<GgufFile> {
  if (facts.kind === "folder") throw await folderError(path, target);
  // Opening a pipe would wait for ever.
  if (facts.kind === "other") {
    throw new InputError(
      "model-not-a-file",
      `${path} is a pipe, socket or device, not a regular file.`,
      "Save the model to disk and give that path: an engine reads it many times.",
    );
  }
  if (facts.sizeBytes === 0) {
    throw new InputError(
      "model-empty",
      `${path} is empty.`,
      "Download it again, and check that the disk has room.",
    );
  }
  const shard = { path, sizeBytes: facts.sizeBytes, modifiedMs: facts.modifiedMs };
  try {
    return { shard, ...(await readHeader(shard, target)) };
  } catch (error) {
    throw error instanceof LlamatachError || systemCode(error) === null
      ? error
      : unreadable(path, error);
  }
}

function unreadable(path: string, error: unknown): InputError {
  const denied = ["EACCES", "EPERM"].includes(systemCode(error) ?? "");
  return new InputError(
    "model-unreadable",
    `Cannot read ${path}: ${denied ? "permission denied" : messageOf(error)}.`,
    denied
      ? "Give your user read access to the file and to the folders above it."
      : "Check the path, and that its disk is mounted and sound.",
    { cause: error },
  );
}

async function folderError(path: string, target: Target): Promise<InputError> {
  const names = (await target.list([path]))[0] ?? [];
  const models = names.filter(isMainFile).map((name) => join(path, name));
  let fix = "Give the path of a GGUF file; this folder has none.";
  if (models.length > 0) fix = `Give one of the files in it:${choiceList(models)}`;
  else if (names.some((name) => name.endsWith(".safetensors"))) {
    fix = `It holds safetensors. Convert them with llama.cpp's convert_hf_to_gguf.py, or download a GGUF of ${basename(path)}.`;
  }
  return new InputError("model-is-folder", `${path} is a folder, not a model file.`, fix);
}

const MOST_CHOICES = 10;

/** One choice a line, to end a fix with. */
export function choiceList(choices: readonly string[]): string {
  const rest = choices.length - MOST_CHOICES;
  const lines = [...choices.slice(0, MOST_CHOICES), ...(rest > 0 ? [`and ${rest} more`] : [])];
  return lines.map((line) => `\n  ${line}`).join("");
}
