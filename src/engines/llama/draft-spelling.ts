/** How each llama-server spells drafting. `command/drafting.ts` reads it from a user's command. */
import {
  type Drafter,
  type Drafting,
  FILE_ALONE,
  MODEL_KINDS,
  NGRAM_KINDS,
  runsWeights,
} from "../drafting.ts";
import type { DrafterField } from "../drafting-text.ts";
import { bare, type Flag, flag } from "./flag.ts";

/** What a server's help says of its drafting. */
export interface DraftDialect {
  /** Those that it runs. */
  kinds: string[];
  /** `-md` turns `draft-simple` on by itself. */
  fileDrafts: boolean;
  /** ik_llama.cpp's form: `--spec-type KIND:NAME=VALUE,...` for each drafter. */
  stages: boolean;
  /** Without `-ngld`, a drafter stays on the CPU although there may be a GPU. */
  needsLayers: boolean;
  /** Those of `DRAFT_FLAGS` that it reads. */
  variables: string[];
}

/** The flag's variable has had two names. */
function renamed(spellings: string, variable: string, oldVariable: string): Flag {
  return { ...flag(spellings, `LLAMA_ARG_${variable}`), oldVariable: `LLAMA_ARG_${oldVariable}` };
}

/** These say what the setting's value is. */
export const VALUE_FLAGS = {
  draftKinds: flag("--spec-type", "LLAMA_ARG_SPEC_TYPE"),
  draftPreset: bare("--spec-default"),
  draft: renamed("-md --model-draft --spec-draft-model", "SPEC_DRAFT_MODEL", "MODEL_DRAFT"),
  draftLength: renamed(
    "--spec-draft-n-max --draft-max --draft --draft-n",
    "SPEC_DRAFT_N_MAX",
    "DRAFT_MAX",
  ),
  draftLeast: renamed(
    "--spec-draft-n-min --draft-min --draft-n-min",
    "SPEC_DRAFT_N_MIN",
    "DRAFT_MIN",
  ),
  draftConfidence: renamed("--spec-draft-p-min --draft-p-min", "SPEC_DRAFT_P_MIN", "DRAFT_P_MIN"),
  modMatch: flag("--spec-ngram-mod-n-match"),
  modLength: flag("--spec-ngram-mod-n-max"),
  modLeast: flag("--spec-ngram-mod-n-min"),
  simpleMatch: flag("--spec-ngram-simple-size-n"),
  simpleLength: flag("--spec-ngram-simple-size-m"),
  mapMatch: flag("--spec-ngram-map-k-size-n"),
  mapLength: flag("--spec-ngram-map-k-size-m"),
  map4Match: flag("--spec-ngram-map-k4v-size-n"),
  map4Length: flag("--spec-ngram-map-k4v-size-m"),
} satisfies Record<string, Flag>;

/** These say where a drafter's weights lie. */
export const PLACE_FLAGS = {
  draftLayers: flag(
    "-ngld --gpu-layers-draft --n-gpu-layers-draft --spec-draft-ngl",
    "LLAMA_ARG_N_GPU_LAYERS_DRAFT",
  ),
  draftDevices: flag("-devd --device-draft --spec-draft-device"),
} satisfies Record<string, Flag>;

export const DRAFT_FLAGS = {
  ...VALUE_FLAGS,
  ...PLACE_FLAGS,
  hubDraft: renamed("-hfd -hfrd --hf-repo-draft --spec-draft-hf", "SPEC_DRAFT_HF_REPO", "HFD_REPO"),
} satisfies Record<string, Flag>;
export type DraftFlag = keyof typeof DRAFT_FLAGS;

type NumberFlags = [field: DrafterField, flag: DraftFlag][];

const NUMBER_FLAGS: Readonly<Record<string, Partial<Record<DrafterField, DraftFlag>>>> = {
  model: { length: "draftLength", least: "draftLeast", confidence: "draftConfidence" },
  "ngram-mod": { match: "modMatch", length: "modLength", least: "modLeast" },
  "ngram-simple": { match: "simpleMatch", length: "simpleLength" },
  "ngram-map-k": { match: "mapMatch", length: "mapLength" },
  "ngram-map-k4v": { match: "map4Match", length: "map4Length" },
};

/** llama.cpp's flag for each of a drafter's numbers. */
export function numberFlags(drafter: Drafter): NumberFlags {
  const flags = NUMBER_FLAGS[runsWeights(drafter) ? "model" : drafter.kind];
  return Object.entries(flags ?? {}) as NumberFlags;
}

/** ik_llama.cpp's name for a kind. */
export function stageName(kind: string): string {
  return kind === "draft-simple" ? "draft" : kind.replace(/^draft-/, "");
}

/** ik_llama.cpp's keys for a drafter's numbers. Its `n_max` caps even a kind with a size of its own. */
export function stageKeys(drafter: Drafter): [field: DrafterField, key: string][] {
  const { kind } = drafter;
  const sized = /^ngram-(simple|map)/.test(kind);
  const match = kind === "suffix" ? "suffix_min_match_len" : "ngram_size_n";
  if (kind === "ngram-cache") return [];
  return [
    ["length", "n_max"],
    sized ? ["length", "ngram_size_m"] : ["least", "n_min"],
    runsWeights(drafter) ? ["confidence", "p_min"] : ["match", match],
  ];
}

/** `offloadsAll` is whether the server puts a model on the GPU unasked. */
export function readDraftDialect(
  help: string,
  flags: readonly string[],
  offloadsAll: boolean,
): DraftDialect | null {
  if (!flags.includes("--model-draft")) return null;
  const stages = /--spec-type SPEC\[:/.test(help);
  // --spec-type none,draft-simple,... or, under ik_llama.cpp's flag, types: none, draft, ...
  const list = (stages ? /^\s*types: (none,.*)/m : /^--spec-type (none,\S*)/m).exec(help)?.[1];
  const named = list?.split(",").map((name) => name.trim()) ?? [];
  // Builds from before DFlash, such as 9222, name EAGLE-3 and do not run it.
  const early = !stages && !named.includes("draft-dflash");
  const kinds = [...NGRAM_KINDS, ...MODEL_KINDS].filter((kind) => {
    if (early && kind === "draft-eagle3") return false;
    return kind === "draft-simple" || named.includes(stages ? stageName(kind) : kind);
  });
  const variables = Object.values(DRAFT_FLAGS)
    .flatMap(({ variable, oldVariable }) => [variable ?? [], oldVariable ?? []].flat())
    .filter((variable) => help.includes(`(env: ${variable})`));
  return { kinds, fileDrafts: early, stages, needsLayers: !offloadsAll, variables };
}

/** `cpuOnly` is the setting, since `-dev none` hides the GPUs from the model alone. */
export function draftWords(
  drafting: Drafting,
  server: { flags: readonly string[]; drafting?: DraftDialect | null },
  cpuOnly: boolean,
): string[] {
  const { flags, drafting: dialect } = server;
  const word = (name: DraftFlag): string => {
    const { spellings } = DRAFT_FLAGS[name];
    return spellings.find((one) => flags.includes(one)) ?? spellings[0] ?? "";
  };
  const named = drafting.filter(({ kind }) => kind !== FILE_ALONE);
  const model = drafting.findLast(({ file }) => file !== undefined);
  const file = model?.file === undefined ? [] : ["-md", model.file];
  const onCpu = ["-ngld", "0", ...(dialect?.stages ? [] : ["-devd", "none"])];
  const onGpu = dialect?.needsLayers ? ["-ngld", "999"] : [];
  const place = model ? (model.onCpu || cpuOnly ? onCpu : onGpu) : [];
  if (dialect?.stages)
    return [...named.flatMap((drafter) => ["--spec-type", stageOf(drafter)]), ...file, ...place];

  // A build with no other kind has no name for this one.
  const kinds = named
    .map(({ kind }) => kind)
    .filter((kind) => kind !== "draft-simple" || dialect?.kinds.length !== 1);
  const numbers = new Map(
    drafting.flatMap((drafter) =>
      numberFlags(drafter)
        .filter(([field]) => drafter[field] !== undefined)
        .map(([field, name]) => [word(name), String(drafter[field])] as const),
    ),
  );
  const choice = kinds.length > 0 ? ["--spec-type", kinds.join(",")] : [];
  return [...choice, ...file, ...[...numbers].flat(), ...place];
}

function stageOf(drafter: Drafter): string {
  const values = stageKeys(drafter)
    .filter(([field]) => drafter[field] !== undefined)
    .map(([field, key]) => `${key}=${String(drafter[field])}`);
  return stageName(drafter.kind) + (values.length > 0 ? `:${values.join(",")}` : "");
}
