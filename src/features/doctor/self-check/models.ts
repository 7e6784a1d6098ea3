/** The models of a self-check: small ones that it writes, and any model's header as it is kept. */
import { stat, truncate, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LIMITS } from "../../../model/gguf/limits.ts";
import type { Model } from "../../../model/model.ts";
import { summarise } from "../../../model/open.ts";
import {
  type RandomModelOptions,
  writeRandomModel,
} from "../../../model/synthetic/random-model.ts";
import { InputError } from "../../../system/errors.ts";
import type { Header } from "./schema.ts";

/** About 30 MB. A layer, its cache and the logits are each well above the tolerances. */
const DENSE: RandomModelOptions = {
  layers: 8,
  embedding: 512,
  feedForward: 1536,
  vocabulary: 32_000,
  contextLimit: 2 ** 20,
};

const WRITERS = {
  dense: (path: string) => writeRandomModel(path, DENSE),
  experts: (path: string) => writeRandomModel(path, { ...DENSE, feedForward: 256, experts: 8 }),
  "no model": (path: string) => writeFile(path, "This is no model.\n".repeat(64)),
  "unknown architecture": (path: string) =>
    writeRandomModel(path, { metadata: { "general.architecture": "unheard-of" } }),
  async "cut short"(path: string) {
    await writeRandomModel(path);
    await truncate(path, Math.floor((await stat(path)).size / 2));
  },
};
export type FileName = keyof typeof WRITERS;
export const FILE_NAMES: readonly FileName[] = Object.keys(WRITERS) as FileName[];

export function pathIn(folder: string, name: FileName): string {
  return join(folder, `${name.replace(" ", "-")}.gguf`);
}

export async function writeModels(folder: string): Promise<void> {
  for (const name of FILE_NAMES) await WRITERS[name](pathIn(folder, name));
}

/** Without its name, its authors and its templates. */
export function headerOf({ metadata, tensors, summary }: Model): Header {
  const kept = [...metadata].filter(([key, value]) =>
    typeof value === "string"
      ? key === "general.architecture"
      : key.startsWith(`${summary.architecture}.`) ||
        /^(general\.file_type|tokenizer\.ggml\.tokens)$/.test(key),
  );
  return {
    metadata: Object.fromEntries(kept),
    tensors: tensors.map(({ name, type, shape, sizeBytes }) => [name, type, shape, sizeBytes]),
  };
}

export function modelOf(header: Header): Model {
  const tensors = header.tensors.map(([name, type, shape, sizeBytes]) => ({
    name,
    type,
    shape,
    sizeBytes,
  }));
  const sizeBytes = tensors.reduce((sum, tensor) => sum + tensor.sizeBytes, 0);
  const shards = [{ path: "model.gguf", sizeBytes, modifiedMs: 0 }];
  const contents = { shards, tensors, metadata: new Map(Object.entries(header.metadata)) };
  const summary = summarise(contents, { source: "file" });
  if (summary.layers <= LIMITS.layers) return { ...contents, summary };
  const message = `A model in the self-check claims ${summary.layers} layers, and the limit is ${LIMITS.layers}.`;
  throw new InputError("self-check-unreadable", message, "Record it again.");
}
