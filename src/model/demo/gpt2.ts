import { WorkError } from "../../core/errors.ts";
import type { Observed } from "../../core/events.ts";
import type { Target } from "../../target/target.ts";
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

/** With no network the demo has another model to go on with, so it does not wait long. */
const PROBE_MS = 5000;

const CONFIG: HubFile = {
  path: "config.json",
  sizeBytes: 665,
  hashKind: "git",
  hash: "10c66461e4c109db5a2196bff4bb59be30396ed8",
};
const TOKENIZER: HubFile = {
  path: "tokenizer.json",
  sizeBytes: 1_355_256,
  hashKind: "git",
  hash: "4b988bccc9dc5adacd403c00b4704976196548f8",
};
const WEIGHTS: HubFile = {
  path: "model.safetensors",
  sizeBytes: 548_105_171,
  hashKind: "sha256",
  hash: "248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707",
};
const GPT2: Download = {
  repository: "openai-community/gpt2",
  revision: "607a30d783dfa663caf39e06633721c8d4cfcd7e",
  files: [CONFIG, TOKENIZER, WEIGHTS],
  label: "GPT-2",
};

export interface Gpt2Files {
  config: string;
  tokenizer: string;
  /** Safetensors, in 32-bit floats. */
  weights: string;
}

/** The paths of GPT-2's original files, which are downloaded if need be. */
export async function fetchGpt2(target: Target, observed: Observed): Promise<Gpt2Files> {
  const folder = downloadFolder(GPT2);
  if ((await missingFiles(folder, GPT2.files, target)).length > 0) {
    const hub = await findHub(target);
    if (hub.offline) {
      throw new WorkError("hub-offline", "HF_HUB_OFFLINE is set.", "Unset it to download GPT-2.");
    }
    observed.onEvent?.({ type: "status", message: `Downloading ${GPT2.repository}, once` });
    const probe = { url: fileUrl(hub, GPT2, CONFIG), repository: GPT2.repository };
    const impatient = { ...hub, stallMs: Math.min(hub.stallMs, PROBE_MS) };
    await request(impatient, { ...probe, signal: observed.signal }, () => Promise.resolve());
    await downloadFiles(hub, GPT2, target, observed);
  }
  return {
    config: localPath(folder, CONFIG),
    tokenizer: localPath(folder, TOKENIZER),
    weights: localPath(folder, WEIGHTS),
  };
}
