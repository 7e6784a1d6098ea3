/** A model that is a folder of safetensors with a config.json, as mlx-lm and vLLM take it. */
import { join } from "node:path";
import * as v from "valibot";
import { InputError } from "../../system/errors.ts";
import type { Target } from "../../system/target/target.ts";
import { jsonObject, recordOf } from "../../system/text-file.ts";
import { MIB } from "../../system/units.ts";
import { choiceList, statFiles } from "../files.ts";
import { LIMITS, truncated } from "../gguf/limits.ts";
import { Hyperparameters } from "../hyperparameters.ts";
import type { Model, Shard } from "../model.ts";
import { readSafetensorsHeader } from "../safetensors.ts";
import { type Fields, metadataOf, textOf } from "./config.ts";
import { type Entry, entrySchema, tensorsOf } from "./tensors.ts";

/** Gemma's tokenizer.json takes 33 MB. */
const MAX_JSON_BYTES: number = 64 * MIB;
const GENERATES = /CausalLM|ConditionalGeneration|LMHead/;
const DOWNLOAD_AGAIN = "Download the model again, as with `hf download` or `git lfs pull`.";

/** `null` if the folder is no such model. */
export async function readFolder(
  path: string,
  target: Target,
): Promise<Omit<Model, "summary"> | null> {
  const names = (await target.list([path]))[0] ?? [];
  const all = names.filter((name) => /^[^.].*\.safetensors$/.test(name));
  if (all.length === 0 || !names.includes("config.json")) return null;
  // Mistral's folders hold the same weights again, as consolidated.safetensors.
  const main = all.filter((name) => name.startsWith("model"));
  const files = main.length > 0 ? main : all;
  checkAllThere(path, files);

  const config = await readJson(join(path, "config.json"), target);
  if (!config) throw damaged(join(path, "config.json"), "it is not a JSON object");
  const metadata = metadataOf(config);
  checkGenerates(path, config, new Hyperparameters(metadata).count("block_count"));
  const hasTemplate =
    names.some((name) => /^chat_template\.(jinja|json)$/.test(name)) ||
    (await readJson(join(path, "tokenizer_config.json"), target))?.chat_template;
  if (hasTemplate) metadata.set("tokenizer.chat_template", true);
  const generation = await readJson(join(path, "generation_config.json"), target);
  const ends = [config.eos_token_id, generation?.eos_token_id].flat();
  metadata.set(
    "tokenizer.end_tokens",
    ends.filter((id) => typeof id === "number"),
  );

  const { shards, entries } = await readShards(
    files.map((name) => join(path, name)),
    target,
  );
  return { shards, metadata, tensors: tensorsOf(entries, config) };
}

/** Each token's text, by its id. Empty where the folder has no tokenizer.json. */
export async function readFolderTokens(path: string, target: Target): Promise<string[]> {
  const { vocab } = recordOf((await readJson(join(path, "tokenizer.json"), target))?.model);
  // Unigram models list pairs of a text and its score.
  if (Array.isArray(vocab)) return vocab.map((pair) => String(recordOf(pair)[0]));
  return Object.entries(recordOf(vocab))
    .sort((a, b) => Number(a[1]) - Number(b[1]))
    .map(([text]) => text);
}

async function readJson(path: string, target: Target): Promise<Fields | null> {
  const [file] = await statFiles([path], target);
  if (file?.kind !== "file" || file.sizeBytes > MAX_JSON_BYTES) return null;
  return jsonObject(new TextDecoder().decode(await target.read(path, 0, file.sizeBytes)));
}

async function readShards(
  paths: readonly string[],
  target: Target,
): Promise<{ shards: Shard[]; entries: [string, Entry][] }> {
  const found = await statFiles(paths, target);
  const shards: Shard[] = [];
  const entries: [string, Entry][] = [];
  let leftBytes = LIMITS.headerBytes;
  for (const [index, path] of paths.entries()) {
    const file = found[index];
    if (file?.kind !== "file") throw damaged(path, "it is no file, or is a link to none");
    const shard = { path, sizeBytes: file.sizeBytes, modifiedMs: file.modifiedMs };
    const refuse = (reason: string): Error => damaged(path, reason);
    const header = await readSafetensorsHeader(path, target, leftBytes, refuse);
    leftBytes -= header.dataOffset;
    let endOffset = 0;
    for (const [name, entry] of Object.entries(header.entries)) {
      if (name === "__metadata__") continue;
      if (name.length > LIMITS.nameBytes || !v.is(entrySchema, entry))
        throw refuse("a tensor has no sound name, type, shape or place");
      endOffset = Math.max(endOffset, header.dataOffset + entry.data_offsets[1]);
      entries.push([name, entry]);
    }
    if (endOffset === 0) throw refuse("it holds no tensors");
    if (endOffset > shard.sizeBytes) throw truncated(shard, endOffset);
    shards.push(shard);
  }
  return { shards, entries };
}

/** By their names, since converters often leave the index of the files that they started from. */
function checkAllThere(path: string, files: readonly string[]): void {
  // model-00001-of-00004.safetensors
  const shards = files.filter((name) => /-of-\d+\.safetensors$/.test(name));
  const count = Number(/(\d+)\.safetensors$/.exec(shards[0] ?? "")?.[1] ?? 0);
  if (shards.length >= count) return;
  throw new InputError(
    "model-shard-missing",
    `${path} has only ${shards.length} of its ${count} safetensors files.`,
    `Download the rest into it. It has:${choiceList(shards)}`,
  );
}

function checkGenerates(path: string, { architectures }: Fields, layers: number | null): void {
  const fix = "Give a model that generates text token by token, such as a chat model.";
  if (Array.isArray(architectures) && !architectures.some((one) => GENERATES.test(textOf(one)))) {
    const message = `${path} is a ${JSON.stringify(textOf(architectures[0]))}, which cannot generate text.`;
    throw new InputError("model-cannot-generate", message, fix);
  }
  if (layers && layers <= LIMITS.layers) return;
  const message = `${path} is not a language model: its config.json has no layer count from 1 to ${LIMITS.layers}.`;
  throw new InputError("model-not-language", message, fix);
}

function damaged(path: string, reason: string): InputError {
  return new InputError("model-corrupt", `${path} is damaged: ${reason}.`, DOWNLOAD_AGAIN);
}
