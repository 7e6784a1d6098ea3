/** What one of llama-bench's rows says of its machine, model, build and settings. */
import { SPLIT_MODES } from "../../engines/setting-table.ts";
import { CACHE_TYPES } from "../../model/model.ts";
import type { Measurement } from "../measurement.ts";
import { backendOf, gpusOf, gpuUseOf, listed } from "./bench-devices.ts";
import { BENCH_PROGRAMS, known } from "./imported.ts";
import { modelName } from "./model-name.ts";

/** A row as text, the same from JSON as from CSV: switches are 0 or 1. */
export type Fields = ReadonlyMap<string, string>;
export type Conditions = Omit<Measurement, "workload" | "pp" | "tg">;

/** Shallow clones and packagers count their own builds from 1, which names no release. */
const FIRST_REAL_BUILD = 1000;

/** Fields that move the speed and have no place in `Settings`, with the values that do nothing. */
const NEUTRAL: Readonly<Record<string, readonly string[]>> = {
  type_k: CACHE_TYPES,
  type_v: CACHE_TYPES,
  split_mode: SPLIT_MODES,
  devices: ["auto", "none"],
  load_mode: ["auto", "mmap", "none"],
  main_gpu: ["0"],
  no_kv_offload: ["0"],
  no_op_offload: ["0"],
  no_host: ["0"],
  embeddings: ["0"],
  fit_target: ["0"],
  cpu_mask: ["0x0"],
  tensor_buft_overrides: ["none"],
  override_tensor: [],
  ser: ["-1,0"],
  is_pp_shared: ["0"],
  is_tg_separate: ["0"],
};

/** Those that `conditionsOf` puts elsewhere. */
const PLACED =
  /^(build_|model_|n_|(cpu|gpu)_info$|(program|gpu_integrated|backends|flash_attn|tensor_split|use_mmap|fused_moe|repack|attn_max_batch)$)/;

/** `varied` names the fields that differ between the file's rows. */
export function conditionsOf(row: Fields, varied: ReadonlySet<string>): Conditions {
  // Where `char` is signed, llama-bench's JSON has \ufffff for each byte outside ASCII.
  const path = row.get("model_filename")?.replace(/(\uFFFFf)+/g, "\uFFFD") ?? "";
  const build = numberIn(row, "build_number");
  const settings = settingsOf(row);
  const backend = backendOf(row);
  const kind = engineKind(row);
  const version = Number.isSafeInteger(build) && build >= FIRST_REAL_BUILD ? String(build) : null;
  const other = ([name, value]: [string, string]): boolean =>
    Object.hasOwn(NEUTRAL, name)
      ? value !== "" && !NEUTRAL[name]?.includes(value.toLowerCase())
      : varied.has(name) && !PLACED.test(name);
  return {
    machine: {
      // Accelerators come first: MKL, AMD EPYC
      cpu: known(listed(row.get("cpu_info") ?? "").at(-1)),
      threads: null,
      memoryBytes: null,
      gpus: gpusOf(row).map((name) => ({ name, memoryBytes: null, driver: null })),
    },
    model: {
      name: known(modelName(path)) ?? known(row.get("model_type")) ?? "unknown model",
      path: path || null,
      quant: quantOf(row.get("model_type") ?? ""),
      // `model_size` counts the tensors and not the file.
      sizeBytes: null,
      sha256: null,
    },
    engine: {
      kind,
      version,
      commit: known(row.get("build_commit")),
      ...(backend && { backend }),
    },
    measuredBy: programOf(row),
    settings,
    otherSettings: Object.fromEntries([...row].filter(other)),
    ...gpuUseOf(row, settings, version === null ? null : build),
  };
}

export function programOf(row: Fields): (typeof BENCH_PROGRAMS)[number] {
  return BENCH_PROGRAMS.find((name) => name === row.get("program")) ?? "llama-bench";
}

function engineKind(row: Fields): string {
  if (["repack", "mla_attn", "fused_moe", "attn_max_batch"].some((name) => row.has(name)))
    return "ik_llama.cpp";
  // It is ik_llama.cpp's, and is also built against llama.cpp for comparisons.
  return programOf(row) === "llama-sweep-bench" ? "unknown" : "llama.cpp";
}

/** `NaN` if it is missing or no number. A spreadsheet may have written a decimal comma. */
export function numberIn(row: Fields, name: string): number {
  return Number(row.get(name)?.replace(",", ".") || Number.NaN);
}

/** -1 is llama-bench's `auto`, and stays unknown. */
function settingsOf(row: Fields): Measurement["settings"] {
  const whole = (name: string, least: number = 0): number | undefined => {
    const value = numberIn(row, name);
    return Number.isInteger(value) && value >= least ? value : undefined;
  };
  const on = (name: string): boolean | undefined =>
    whole(name) === undefined ? undefined : whole(name) !== 0;
  const among = <T>(name: string, values: readonly T[]): T | undefined =>
    values.find((value) => value === row.get(name)?.toLowerCase());
  const shares = row.get("tensor_split")?.replaceAll(",", ".").split("/").map(Number);
  const loadMode = among("load_mode", ["mmap", "none"]);
  const found = {
    ngl: whole("n_gpu_layers"),
    ncmoe: whole("n_cpu_moe"),
    cpuOnly: row.has("devices") ? row.get("devices") === "none" : undefined,
    split:
      shares &&
      (shares.every((n) => n >= 0 && n < Infinity) && shares.some((n) => n > 0) ? shares : null),
    splitMode: among("split_mode", SPLIT_MODES),
    mmap: loadMode ? loadMode === "mmap" : on("use_mmap"),
    fa: on("flash_attn"),
    ctk: among("type_k", CACHE_TYPES),
    ctv: among("type_v", CACHE_TYPES),
    batch: whole("n_batch", 1),
    ubatch: whole("n_ubatch", 1),
    threads: whole("n_threads", 1),
    threadsBatch: whole("n_threads_batch", 1) ?? whole("n_threads", 1),
    fmoe: on("fused_moe"),
    rtr: on("repack"),
    amb: whole("attn_max_batch"),
  };
  return Object.fromEntries(Object.entries(found).filter(([, value]) => value !== undefined));
}

/** From `llama 7B Q4_K - Medium`, `qwen3 8B IQ4_XS - 4.25 bpw` and the like. */
function quantOf(modelType: string): string | null {
  const pattern = /\b((?:[IT]?Q\d|B?F\d\d|(?:MX|NV)FP\d)\w*)(?: - ([SML])| (mix|MoE))?/;
  const [, type, size, variety] = pattern.exec(modelType) ?? [];
  if (!type) return null;
  if (variety) return variety === "mix" ? type.replace("_S", "_M") : `${type}_MOE`;
  return size && `${type}_${size}` !== "Q2_K_M" ? `${type}_${size}` : type;
}
