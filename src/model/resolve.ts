import { InputError } from "../system/errors.ts";
import type { Observed } from "../system/events.ts";
import { localTarget } from "../system/target/local.ts";
import type { Target } from "../system/target/target.ts";
import { choiceList, statFiles } from "./files.ts";
import { type OpenedModel, openModel, type Origin } from "./open.ts";
import type { StoreAnswer } from "./stores/store.ts";
import { basename, join } from "node:path";
import { storePaths } from "../system/store/paths.ts";
import type { Uses } from "./purpose.ts";
import type { Model } from "./model.ts";

const OTHER_FORMS =
  "MODEL may be a GGUF file, a folder of safetensors, a name in Ollama or LM Studio, hf:OWNER/REPO[:QUANT], or demo.";
const COPY_FIX =
  "Give a path on the target, or add --copy-model to send this machine's model once.";
/** Starts as only a path can: `/`, `./`, `../`, `~` or a drive. */
const PLAINLY_A_PATH = /^([/\\.~]|[a-z]:[/\\])/i;

export interface ResolveOptions extends Uses {
  /** The model is named as on this machine, and is sent to the target unless it is there already. */
  copyModel?: boolean | undefined;
}

/** Finds the model that the user named, fetching it if need be, and reads its headers. */
export async function resolveModel(
  spec: string,
  target: Target,
  observed: Observed & ResolveOptions,
): Promise<OpenedModel> {
  observed.signal?.throwIfAborted();
  if (spec.trim() === "")
    throw new InputError("model-not-found", "The model's name is empty.", OTHER_FORMS);

  if (observed.copyModel && target.remote) {
    const here = await resolveModel(spec, localTarget, observed);
    const copy = await copyModel(here.model, target, observed);
    const { source, name } = here.model.summary;
    return {
      ...(await openAt(copy, { source, name }, target, observed)),
      warnings: here.warnings,
    };
  }

  const path = target.resolve(spec);
  const [facts] = await statFiles([path], target);
  if (facts?.kind === "file") return openModel(path, facts, { source: "file" }, target, observed);

  if (target.remote && /^(hf:|demo$|demo:random$)/.test(spec)) {
    const message = `${spec} is fetched by this machine, and is sent to ${target.remote.name} only if you ask.`;
    throw new InputError("model-not-found", message, COPY_FIX);
  }
  if (spec === "demo" || spec === "demo:random") {
    const { demoModel } = await import("./demo/demo.ts");
    const demo = await demoModel(spec === "demo" ? "trained" : "random", target, observed);
    const { model, warnings } = await openAt(demo.path, { source: demo.source }, target);
    return { model, warnings: [...demo.warnings, ...warnings] };
  }
  if (spec.startsWith("hf:")) {
    const { fetchHubModel } = await import("./hub/resolve.ts");
    const fetched = await fetchHubModel(spec, target, observed);
    return openAt(fetched, { source: "hub" }, target, observed);
  }

  const cached =
    observed.asFolder &&
    (await (await import("./stores/hub-folders.ts")).cachedFolder(spec, target));
  const { found, near } =
    PLAINLY_A_PATH.test(spec) || (observed.asFolder === "first" && (facts ?? cached))
      ? { found: null, near: [] }
      : await searchStores(spec, target);
  if (found) return openAt(found.path, found.origin, target, observed);
  if (facts) return openModel(path, facts, { source: "file" }, target, observed);
  if (cached) return openAt(cached.path, cached.origin, target, observed);
  throw notFound(spec, path, near, target);
}

/** Whether it may name a folder, or a model in another program's store. Those choose their engine. */
export async function choosesEngine(spec: string | null, target: Target): Promise<boolean> {
  if (spec === null || /^(hf:|demo$|demo:random$)/i.test(spec)) return false;
  const isGguf = /\.gguf$/i.test(spec);
  if (isGguf && (target.remote || PLAINLY_A_PATH.test(spec))) return false;
  if (!isGguf && !PLAINLY_A_PATH.test(spec)) return true;
  const [facts] = await statFiles([target.resolve(spec)], target);
  // LM Studio names a model as PUBLISHER/REPOSITORY/FILE.gguf, but a file of that name comes first.
  return isGguf ? !facts : facts?.kind === "folder";
}

async function searchStores(spec: string, target: Target): Promise<StoreAnswer> {
  const ollama = await (await import("./stores/ollama.ts")).searchOllama(spec, target);
  if (ollama.found) return ollama;
  const lmStudio = await (await import("./stores/lm-studio.ts")).searchLmStudio(spec, target);
  return { found: lmStudio.found, near: [...ollama.near, ...lmStudio.near] };
}

async function openAt(
  path: string,
  origin: Origin,
  target: Target,
  uses: Uses = {},
): Promise<OpenedModel> {
  const [facts] = await statFiles([path], target);
  if (facts) return openModel(path, facts, origin, target, uses);
  throw new InputError(
    "model-not-found",
    `The model's file ${path} is missing.`,
    origin.source === "ollama" ? `Run: ollama pull ${origin.name}` : "Download the model again.",
  );
}

function notFound(
  spec: string,
  path: string,
  near: readonly string[],
  { remote }: Target,
): InputError {
  if (/^https?:\/\//.test(spec)) {
    const repository = /^https?:\/\/(?:huggingface|hf)\.co\/([^/]+\/[^/?#]+)/.exec(spec)?.[1];
    const fix = repository
      ? `Name it as hf:${repository}`
      : "Download the file, then give its path.";
    return new InputError("model-not-found", `${spec} is a web address, not a model's name.`, fix);
  }
  const missing = `There is no file ${path}${remote ? ` on ${remote.name}` : ""}`;
  const message = PLAINLY_A_PATH.test(spec)
    ? `${missing}.`
    : `${missing}, and no model named ${spec} in Ollama or LM Studio.`;
  const usual = remote
    ? `${COPY_FIX} Quote a ~, or this machine's shell expands it.`
    : `Check the path. ${OTHER_FORMS}`;
  const fix = near.length > 0 ? `Did you mean:${choiceList(near)}` : usual;
  return new InputError("model-not-found", message, fix);
}

/** Keeps a model of this machine on the target, by its hash. Gives the path of its first file. */
export async function copyModel(model: Model, target: Target, observed: Observed): Promise<string> {
  if (model.summary.format) {
    const fix = "Copy it there, as with rsync, and give its path on the target.";
    throw new InputError("bad-option", "A folder of safetensors is not sent to a target.", fix);
  }
  const [{ checksum }, { sendFile }] = await Promise.all([
    import("./checksum.ts"),
    import("../system/store/send.ts"),
  ]);
  const { sha256 } = await checksum(model, localTarget, observed);
  const folder = join(storePaths(target).models, "copied", sha256.slice(0, 16));
  const there = (path: string): string => join(folder, basename(path));
  for (const { path } of model.shards) await sendFile(path, target, there(path), observed);
  return there(model.shards[0]?.path ?? "");
}
