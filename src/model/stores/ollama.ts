import { join } from "node:path";
import * as v from "valibot";
import { InputError } from "../../system/errors.ts";
import type { Target } from "../../system/target/target.ts";
import {
  childrenOf,
  jsonFields,
  namesNear,
  pathOf,
  type StoreAnswer,
  type StoredModel,
  type StoreEntry,
} from "./store.ts";

const DEFAULT_HOST = "registry.ollama.ai";
const DEFAULT_NAMESPACE = "library";
export const LAYER = "application/vnd.ollama.image.";

const layerSchema = v.object({ mediaType: v.optional(v.string()), digest: v.optional(v.string()) });
const manifestSchema = v.object({
  config: v.nullish(layerSchema),
  layers: v.nullable(v.array(layerSchema)),
});
type Layer = v.InferOutput<typeof layerSchema>;
type Manifest = v.InferOutput<typeof manifestSchema>;

const SERVICE_UNITS = [
  "/etc/systemd/system/ollama.service.d/override.conf",
  "/etc/systemd/system/ollama.service",
];
/** Where the official installer's service keeps models, and where distributions' packages do. */
const SERVICE_STORES = [
  "/usr/share/ollama/.ollama/models",
  "/var/lib/ollama/.ollama/models",
  "/var/lib/ollama",
];
// Environment="OLLAMA_MODELS=/data/models"
const SERVICE_SETTING =
  /^[ \t]*Environment=.*?(?:"OLLAMA_MODELS=([^"]+)"|OLLAMA_MODELS="?([^\s"]+))/m;

/** A store holds `manifests/HOST/NAMESPACE/MODEL/TAG`, which names files in `blobs/`. */
async function listManifests(target: Target): Promise<StoreEntry[]> {
  let manifests: StoreEntry[] = (await storeFolders(target)).map((root) => ({
    root,
    parts: ["manifests"],
  }));
  for (let depth = 0; depth < 4; depth++) manifests = await childrenOf(manifests, target);
  return manifests;
}

export async function ollamaModels(target: Target): Promise<StoredModel[]> {
  const manifests = await listManifests(target);
  const texts = await target.readTexts(manifests.map(pathOf));
  return manifests.flatMap((manifest, index) => {
    const path = blobOf(manifest.root, layerOf(readManifest(texts[index]), "model"));
    return path ? [{ path, origin: { source: "ollama", name: shortName(manifest) } }] : [];
  });
}

export async function searchOllama(spec: string, target: Target): Promise<StoreAnswer> {
  const manifests = await listManifests(target);
  const wanted = fullName(spec).toLowerCase();
  const manifest = manifests.find(({ parts }) => parts.slice(1).join("/").toLowerCase() === wanted);
  if (!manifest) return { found: null, near: namesNear(spec, manifests.map(shortName)) };
  const path = await weightsOf(manifest, target);
  return { found: { path, origin: { source: "ollama", name: shortName(manifest) } }, near: [] };
}

async function storeFolders(target: Target): Promise<string[]> {
  const folders = [target.env.OLLAMA_MODELS, join(target.homeFolder, ".ollama", "models")];
  if (target.platform === "linux") {
    for (const unit of await target.readTexts(SERVICE_UNITS)) {
      const [, quoted, bare] = SERVICE_SETTING.exec(unit ?? "") ?? [];
      folders.push(quoted ?? bare);
    }
    folders.push(...SERVICE_STORES);
  }
  return [...new Set(folders.flatMap((folder) => (folder ? target.resolve(folder) : [])))];
}

/** `[[HOST/]NAMESPACE/]MODEL[:TAG]` with Ollama's defaults filled in, as the manifest's path. */
function fullName(spec: string): string {
  const [, name = spec, tag = "latest"] = /^(.*):([^/:]+)$/.exec(spec) ?? [];
  const parts = name.split("/");
  const defaults = [DEFAULT_HOST, DEFAULT_NAMESPACE].slice(0, Math.max(0, 3 - parts.length));
  return [...defaults, ...parts, tag].join("/");
}

/** Where the manifest of a model that was found in a store lies, below that store. */
export function manifestPath(name: string): string {
  return join("manifests", fullName(name));
}

/** The line of a Modelfile that builds on this name or path. */
export function modelfileFrom(base: string): string {
  return `FROM ${/^[\w./\\:-]+$/.test(base) ? base : `"""${base}"""`}`;
}

/** As `ollama list` shows it. */
function shortName({ parts: [, host, namespace, model, tag] }: StoreEntry): string {
  if (host !== DEFAULT_HOST) return `${host}/${namespace}/${model}:${tag}`;
  return namespace === DEFAULT_NAMESPACE ? `${model}:${tag}` : `${namespace}/${model}:${tag}`;
}

/** `null` if it is missing or damaged. */
export function readManifest(text: string | null | undefined): Manifest | null {
  const { success, output } = v.safeParse(manifestSchema, jsonFields(text));
  return success ? output : null;
}

export function layerOf(manifest: Manifest | null, type: string): Layer | undefined {
  return manifest?.layers?.find(({ mediaType }) => mediaType === LAYER + type);
}

/** A layer's file in the store at `root`. */
export function blobOf(root: string, layer: Layer | null | undefined): string | null {
  const digest = /^sha256[:-]([0-9a-f]{64})$/.exec(layer?.digest ?? "")?.[1];
  return digest ? join(root, "blobs", `sha256-${digest}`) : null;
}

async function weightsOf(manifest: StoreEntry, target: Target): Promise<string> {
  const name = shortName(manifest);
  const fields = readManifest((await target.readTexts([pathOf(manifest)]))[0]);
  const weights = layerOf(fields, "model");
  const path = blobOf(manifest.root, weights);
  if (path) return path;

  if (fields && !weights) {
    throw new InputError(
      "model-not-local",
      `Ollama's ${name} has no GGUF weights here: it runs in the cloud, or is in another format.`,
      "Pull a tag that is stored as GGUF, or name a model as hf:OWNER/REPO.",
    );
  }
  throw new InputError(
    "model-store-damaged",
    `Ollama's manifest ${pathOf(manifest)} is damaged or unreadable.`,
    `Check that you may read it, or run: ollama pull ${name}`,
  );
}
