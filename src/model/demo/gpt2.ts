import { readFile } from "node:fs/promises";
import { WorkError } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import type { Target } from "../../system/target/target.ts";
import {
  type Download,
  downloadFiles,
  downloadFolder,
  fileUrl,
  localPath,
  missingFiles,
} from "../hub/download.ts";
import { findHub } from "../hub/hub.ts";
import type { HubFile } from "../hub/listing.ts";
import { request } from "../hub/request.ts";
import { type FloatTensor, openSafetensors } from "./safetensors.ts";

/** With no network the demo has another model to go on with, so it does not wait long. */
const PROBE_MS = 5000;

export const GPT2_NAMES = ["gpt2", "distilgpt2", "gpt2-medium"] as const;
export type Gpt2Name = (typeof GPT2_NAMES)[number];

type Content = Pick<HubFile, "sizeBytes" | "hash">;

interface Release extends Omit<Download, "files"> {
  config: Content;
  weights: Content;
}

/** The three models share it. */
const TOKENIZER: HubFile = {
  path: "tokenizer.json",
  sizeBytes: 1_355_256,
  hashKind: "git",
  hash: "4b988bccc9dc5adacd403c00b4704976196548f8",
};
const RELEASES: Readonly<Record<Gpt2Name, Release>> = {
  gpt2: {
    label: "GPT-2",
    repository: "openai-community/gpt2",
    revision: "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    config: { sizeBytes: 665, hash: "10c66461e4c109db5a2196bff4bb59be30396ed8" },
    weights: {
      sizeBytes: 548_105_171,
      hash: "248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707",
    },
  },
  distilgpt2: {
    label: "DistilGPT2",
    repository: "distilbert/distilgpt2",
    revision: "2290a62682d06624634c1f46a6ad5be0f47f38aa",
    config: { sizeBytes: 762, hash: "fed02aafb76b46aa5da200966f9e42262e758023" },
    weights: {
      sizeBytes: 352_824_413,
      hash: "e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b",
    },
  },
  "gpt2-medium": {
    label: "GPT-2 Medium",
    repository: "openai-community/gpt2-medium",
    revision: "6dcaa7a952f72f9298047fd5137cd6e4f05f41da",
    config: { sizeBytes: 718, hash: "7b40acf43d912d857c663046ac178ee3fd7ff2d0" },
    weights: {
      sizeBytes: 1_519_984_962,
      hash: "fc5a354a19255ad494f3d71549390baca1ccf61d1d822b9408971705c687c9cd",
    },
  },
};

export interface Gpt2Files {
  config: string;
  tokenizer: string;
  /** Safetensors, in 32-bit floats. */
  weights: string;
}

interface Gpt2Config {
  n_layer: number;
  n_positions: number;
  n_embd: number;
  n_head: number;
  layer_norm_epsilon: number;
  bos_token_id: number;
  eos_token_id: number;
}

export interface Gpt2 {
  config: Gpt2Config;
  /** By id, in the tokeniser's alphabet, which has one printable character for each byte. */
  tokens: string[];
  merges: string[];
  tensor: (name: string) => FloatTensor;
}

/** The paths of a model's original files, which are downloaded if need be. */
export async function fetchGpt2(
  target: Target,
  observed: Observed,
  name: Gpt2Name = "gpt2",
): Promise<Gpt2Files> {
  const release = RELEASES[name];
  const config: HubFile = { path: "config.json", hashKind: "git", ...release.config };
  const weights: HubFile = { path: "model.safetensors", hashKind: "sha256", ...release.weights };
  const download: Download = { ...release, files: [config, TOKENIZER, weights] };
  const { repository, label, files } = download;
  const folder = downloadFolder(download);
  if ((await missingFiles(folder, files, target)).length > 0) {
    const hub = await findHub(target);
    if (hub.offline) {
      const fix = `Unset it to download ${label}.`;
      throw new WorkError("hub-offline", "HF_HUB_OFFLINE is set.", fix);
    }
    observed.onEvent?.({ type: "status", message: `Downloading ${repository}, once` });
    const probe = { url: fileUrl(hub, download, config), repository };
    const quickHub = { ...hub, stallMs: Math.min(hub.stallMs, PROBE_MS) };
    await request(quickHub, { ...probe, signal: observed.signal }, () => Promise.resolve());
    await downloadFiles(hub, download, target, observed);
  }
  return {
    config: localPath(folder, config),
    tokenizer: localPath(folder, TOKENIZER),
    weights: localPath(folder, weights),
  };
}

export async function openGpt2(files: Gpt2Files, target: Target): Promise<Gpt2> {
  const config = JSON.parse(await readFile(files.config, "utf8")) as Gpt2Config;
  const { model } = JSON.parse(await readFile(files.tokenizer, "utf8")) as {
    model: { vocab: Record<string, number>; merges: string[] };
  };
  const tokens: string[] = [];
  for (const [text, id] of Object.entries(model.vocab)) tokens[id] = text;
  const tensor = await openSafetensors(files.weights, target);
  return { config, tokens, merges: model.merges, tensor };
}
