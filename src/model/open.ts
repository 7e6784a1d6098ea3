import type { Warning } from "../system/events.ts";
import type { FileFacts, Target } from "../system/target/target.ts";
import { corrupt } from "./gguf/damage.ts";
import { typeNamed } from "./gguf/types.ts";
import type { Model, Tensor } from "./model.ts";
import { checkPurpose } from "./purpose.ts";
import { openShards } from "./shards.ts";
import { type Origin, summarise } from "./summary.ts";
import { roleOf } from "./tensor-roles.ts";

export interface OpenedModel {
  model: Model;
  warnings: Warning[];
}

/** Reads and checks the headers of the model that `path` is, or is a shard of. */
export async function openModel(
  path: string,
  facts: FileFacts,
  origin: Origin,
  target: Target,
): Promise<OpenedModel> {
  const files = await openShards(path, facts, target);
  const contents = {
    shards: files.map((file) => file.shard),
    metadata: files[0]?.metadata ?? new Map(),
    tensors: files.flatMap((file) => file.tensors),
  };
  checkPurpose(path, contents);
  checkNamesDiffer(path, contents.tensors);
  const model = { summary: summarise(contents, origin), ...contents };
  return { model, warnings: loadWarnings(model) };
}

function checkNamesDiffer(path: string, tensors: readonly Tensor[]): void {
  const seen = new Set<string>();
  for (const { name } of tensors) {
    if (seen.has(name)) throw corrupt(path, `the tensor ${JSON.stringify(name)} appears twice`);
    seen.add(name);
  }
}

/** What may keep an engine from loading a sound model. */
function loadWarnings({ summary, tensors }: Model): Warning[] {
  const warnings: Warning[] = [];
  const types = summary.tensorTypes.map(({ type }) => type);
  const unknown = types.filter((type) => !typeNamed(type));
  const ikOnly = types.filter((type) => typeNamed(type)?.ikOnly);
  if (unknown.length > 0) {
    warnings.push({
      id: "unknown-tensor-type",
      message: `The model has tensors of an unknown type (${unknown.join(", ")}), so it may need a newer llama.cpp or a fork.`,
    });
  }
  if (ikOnly.length > 0) {
    warnings.push({
      id: "ik-tensor-type",
      message: `The model has tensor types that only ik_llama.cpp loads (${ikOnly.join(", ")}).`,
    });
  }
  if (tensors.some((tensor) => roleOf(tensor).kind === "media")) {
    warnings.push({
      id: "packed-encoder",
      message:
        "The file packs a vision or audio encoder with the model, as Ollama does, and llama.cpp may refuse it. If so, use a GGUF made for llama.cpp.",
    });
  }
  return warnings;
}
