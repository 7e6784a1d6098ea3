/** What the running LM Studio has, and what is wrong with how it runs a model. It changes nothing. */
import type { LLMLoadModelConfig, LMStudioClient, ModelInfoBase } from "@lmstudio/sdk";
import type { Model } from "../../model/model.ts";
import { InputError, type LlamatachError, WorkError } from "../../system/errors.ts";
import type { Fault } from "../engine.ts";
import type { Settings } from "../settings.ts";
import { IDENTIFIER_START } from "./instance.ts";
import { isOlder } from "../../system/version.ts";

const LEAST_VERSION = "0.4";

export interface Survey {
  version: string;
  modelKey: string;
  isModel: (info: ModelInfoBase) => boolean;
  /** That of the user's own copy, if one is loaded. */
  config: LLMLoadModelConfig;
  /** The identifiers of the user's loaded models. */
  loaded: string[];
}

export async function survey(
  { system, llm }: LMStudioClient,
  { summary: { path } }: Model,
): Promise<Survey | LlamatachError> {
  const { version } = await system.getLMStudioVersion();
  if (isOlder(version, LEAST_VERSION)) {
    const message = `LM Studio ${version} is older than ${LEAST_VERSION}.`;
    return new WorkError("engine-too-old", message, "Update it.");
  }
  // Those of linked machines are listed too.
  const isHere = ({ deviceIdentifier }: ModelInfoBase): boolean => deviceIdentifier === null;
  // A model of its catalogue has a name of its own, then @ and the file below the models' folder.
  const namesFile = (info: ModelInfoBase): boolean =>
    isHere(info) &&
    [info.path, info.indexedModelIdentifier.replace(/^.*@/, "")].some((own) =>
      path.replaceAll("\\", "/").endsWith(`/${own}`),
    );
  const stored = (await system.listDownloadedModels("llm")).filter(isHere);
  const variants = await Promise.all(
    stored.flatMap((one) => (one.variants ? system.listDownloadedModelVariants(one.modelKey) : [])),
  );
  const found = [...variants.flat(), ...stored].find(namesFile);
  if (!found) {
    const fix = `Name one that it has, or give it this one: lms import ${path}`;
    return new InputError("model-not-found", `${path} is not among LM Studio's models.`, fix);
  }

  // A loaded one may have only the catalogue's name, which all its quantisations share.
  const isModel = (info: ModelInfoBase): boolean =>
    namesFile(info) ||
    (isHere(info) && info.path === found.path && info.sizeBytes === found.sizeBytes);
  const { modelKey } =
    stored.find(({ selectedVariant }) => selectedVariant === found.modelKey) ?? found;
  const result: Survey = { version, modelKey, isModel, config: {}, loaded: [] };
  for (const one of await llm.listLoaded()) {
    const info = await one.getModelInfo();
    if (!isHere(info) || one.identifier.startsWith(IDENTIFIER_START)) continue;
    if ((await one.getInstanceProcessingState()).status !== "idle") {
      const message = `LM Studio is busy: ${one.identifier} is answering a request.`;
      return new WorkError("engine-busy", message, "Let it finish, and run the command again.");
    }
    result.loaded.push(one.identifier);
    if (isModel(info)) result.config = await one.getLoadConfig();
  }
  return result;
}

export function lmStudioFaults(
  { loaded }: Survey,
  config: LLMLoadModelConfig,
  { ngl = Infinity, fa }: Partial<Settings>,
  { layers, hasGpu }: { layers: number; hasGpu: boolean },
): Fault[] {
  const faults: (Fault | false)[] = [
    loaded.length > 0 && {
      id: "lmstudio-models-loaded",
      title: "Other models hold memory",
      evidence: `LM Studio has ${loaded.join(" and ")} loaded, which stays. Our copy is timed in the memory that is left.`,
      fix: ["To measure with all the memory, eject it in LM Studio first."],
    },
    hasGpu &&
      ngl < layers && {
        id: "lmstudio-partial-offload",
        title: "Part of the model runs on the CPU",
        evidence: `LM Studio puts ${ngl} of the model's ${layers} layers on the GPU.`,
        fix: [
          "Raise GPU Offload. If it does not fit, lower Context Length, or let `tune` place it.",
        ],
      },
    hasGpu &&
      config.offloadKVCacheToGpu === false && {
        id: "lmstudio-cache-in-ram",
        title: "The cache lies in RAM",
        evidence: "LM Studio keeps the cache in RAM, so attention runs on the CPU.",
        fix: ["Turn on Offload KV Cache to GPU Memory."],
      },
    hasGpu &&
      fa === false && {
        id: "lmstudio-no-flash-attention",
        title: "Flash attention is off",
        evidence: "Flash Attention is off, which on a GPU takes memory and slows long prompts.",
        fix: ["Turn on Flash Attention."],
      },
  ];
  return faults.filter((one) => one !== false);
}
