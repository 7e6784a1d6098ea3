import { InputError } from "../core/errors.ts";
import type { Observed } from "../core/events.ts";
import type { Target } from "../target/target.ts";
import { choiceList, statFiles } from "./files.ts";
import { type OpenedModel, openModel } from "./open.ts";
import type { Origin } from "./summary.ts";

const OTHER_FORMS =
  "MODEL may be a GGUF file, a name in Ollama or LM Studio, hf:OWNER/REPO[:QUANT], or demo.";
/** Starts as only a path can: `/`, `./`, `../`, `~` or a drive. */
const PLAINLY_A_PATH = /^([/\\.~]|[a-z]:[/\\])/i;

/** Finds the model that the user named, fetching it if need be, and reads its headers. */
export async function resolveModel(
  spec: string,
  target: Target,
  observed: Observed,
): Promise<OpenedModel> {
  observed.signal?.throwIfAborted();
  if (spec.trim() === "")
    throw new InputError("model-not-found", "The model's name is empty.", OTHER_FORMS);

  const path = target.resolve(spec);
  const [facts] = await statFiles([path], target);
  if (facts?.kind === "file") return openModel(path, facts, { source: "file" }, target);

  if (spec === "demo" || spec === "demo:random") {
    const { demoModel } = await import("./demo/demo.ts");
    const demo = await demoModel(spec === "demo" ? "trained" : "random", target, observed);
    const { model, warnings } = await openAt(demo.path, { source: demo.source }, target);
    return { model, warnings: [...demo.warnings, ...warnings] };
  }
  if (spec.startsWith("hf:")) {
    const { fetchHubModel } = await import("./hub/resolve.ts");
    return openAt(await fetchHubModel(spec, target, observed), { source: "hub" }, target);
  }

  const { found, near } = PLAINLY_A_PATH.test(spec)
    ? { found: null, near: [] }
    : await (await import("./stores/search.ts")).searchStores(spec, target);
  if (found) return openAt(found.path, found.origin, target);
  if (facts) return openModel(path, facts, { source: "file" }, target);
  throw notFound(spec, path, near);
}

async function openAt(path: string, origin: Origin, target: Target): Promise<OpenedModel> {
  const [facts] = await statFiles([path], target);
  if (facts) return openModel(path, facts, origin, target);
  throw new InputError(
    "model-not-found",
    `The model's file ${path} is missing.`,
    origin.source === "ollama" ? `Run: ollama pull ${origin.name}` : "Download the model again.",
  );
}

function notFound(spec: string, path: string, near: readonly string[]): InputError {
  if (/^https?:\/\//.test(spec)) {
    const repository = /^https?:\/\/(?:huggingface|hf)\.co\/([^/]+\/[^/?#]+)/.exec(spec)?.[1];
    const fix = repository
      ? `Name it as hf:${repository}`
      : "Download the file, then give its path.";
    return new InputError("model-not-found", `${spec} is a web address, not a model's name.`, fix);
  }
  const message = PLAINLY_A_PATH.test(spec)
    ? `There is no file ${path}.`
    : `There is no file ${path}, and no model named ${spec} in Ollama or LM Studio.`;
  const fix =
    near.length > 0 ? `Did you mean:${choiceList(near)}` : `Check the path. ${OTHER_FORMS}`;
  return new InputError("model-not-found", message, fix);
}
