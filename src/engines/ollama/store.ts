/**
 * The private server's store, which holds one model as links. Ollama prunes a store as it starts,
 * and `create` touches each file that it uses, so it is shown neither the user's store nor their file.
 */
import { createHash } from "node:crypto";
import { dirname, join } from "node:path";
import * as v from "valibot";
import { encodeHeader } from "../../model/gguf/encode.ts";
import type { Model } from "../../model/model.ts";
import { blobOf, LAYER, layerOf, manifestPath, readManifest } from "../../model/stores/ollama.ts";
import { InputError } from "../../system/errors.ts";
import { positive } from "../../system/schema.ts";
import type { Target } from "../../system/target/target.ts";
import { jsonObject } from "../../system/text-file.ts";
import type { OllamaClient } from "./client.ts";
import { writeOn } from "../../system/target/scratch.ts";

/** What the private server calls the model. */
export const PRIVATE_NAME = "llamatach:latest";

/** A model in the user's store. */
export interface Stored {
  manifest: string;
  blobs: string[];
  /** The `num_ctx` of its Modelfile. */
  ctx: number | undefined;
  hasAdapter: boolean;
}

/** `null` for a GGUF file from anywhere else. */
export async function findStored(target: Target, { summary }: Model): Promise<Stored | null> {
  if (summary.shards > 1) {
    const fix = "Join them with llama-gguf-split --merge, or run it in llama.cpp.";
    throw new InputError(
      "engine-lacks-setting",
      "Ollama cannot run a model that is in shards.",
      fix,
    );
  }
  if (summary.source !== "ollama") return null;
  const root = dirname(dirname(summary.path));
  const manifest = join(root, manifestPath(summary.name));
  const fields = readManifest((await target.readTexts([manifest]))[0]);
  if (!fields) return null;
  const blobs = [fields.config, ...(fields.layers ?? [])].flatMap((one) => blobOf(root, one) ?? []);
  const parameters = blobOf(root, layerOf(fields, "params"));
  const [text] = parameters ? await target.readTexts([parameters]) : [];
  const ctx = jsonObject(text ?? "")?.num_ctx;
  return {
    manifest,
    blobs: [...new Set(blobs)],
    ctx: v.is(positive, ctx) ? ctx : undefined,
    hasAdapter: layerOf(fields, "adapter") !== undefined,
  };
}

export async function linkStored(
  target: Target,
  store: string,
  { manifest, blobs }: Stored,
): Promise<void> {
  const path = join(store, manifestPath(PRIVATE_NAME));
  await Promise.all([target.makeFolder(dirname(path)), target.makeFolder(join(store, "blobs"))]);
  const links = blobs.map((blob) =>
    target.link(blob, join(store, "blobs", blob.slice(dirname(blob).length + 1))),
  );
  await Promise.all([target.link(manifest, path), ...links]);
}

/**
 * Imports a GGUF file without copying it. Before 0.30, `create` picks a template by the file's own,
 * so it is given just that part of the header. Later versions use the file's template as it is.
 */
export async function importFile(
  target: Target,
  store: string,
  { summary: { architecture, path }, metadata }: Model,
  creator: OllamaClient | null,
): Promise<void> {
  const blob = (digest: string): string => join(store, "blobs", digest.replace(":", "-"));
  const template = metadata.get("tokenizer.chat_template");
  const keys = {
    "general.architecture": architecture,
    "tokenizer.chat_template": typeof template === "string" ? template : undefined,
  };
  const { header } = encodeHeader(keys, []);
  const digest = digestOf(header);
  if (creator) {
    await writeOn(target, blob(digest), header);
    await creator.post("/api/create", {
      model: PRIVATE_NAME,
      files: { "model.gguf": digest },
      stream: false,
    });
    await target.remove([blob(digest)]);
  } else {
    const config = JSON.stringify({
      model_format: "gguf",
      model_family: architecture,
      model_families: [architecture],
    });
    const layers = [{ mediaType: `${LAYER}model`, digest }];
    await writeOn(target, blob(digestOf(config)), config);
    await writeOn(
      target,
      join(store, manifestPath(PRIVATE_NAME)),
      JSON.stringify({ schemaVersion: 2, config: { digest: digestOf(config) }, layers }),
    );
  }
  await target.link(path, blob(digest));
}

function digestOf(content: string | Buffer): string {
  return `sha256:${createHash("sha256").update(content).digest("hex")}`;
}
