/** llama-dyno's reports, as its `report`, `submit`, `optimize` and `tune --json-out` write them. */
import * as v from "valibot";
import type { Warning } from "../../system/events.ts";
import { MIB } from "../../system/units.ts";
import { CACHE_TYPES } from "../../model/model.ts";
import type { Summary } from "../../measure/stats/summary.ts";
import { type GpuUse, gpuUse } from "../gpu-use.ts";
import { CAVEATS, type ImportedRun, type Measurement } from "../measurement.ts";
import { pinsSchema } from "../../engines/schema.ts";
import { count, texts } from "../../system/schema.ts";
import { checked, importedRun, known } from "./imported.ts";
import { modelName } from "./model-name.ts";

const text = v.nullish(v.string());
const amount = v.nullish(v.pipe(v.number(), v.finite(), v.minValue(0)));
const whole = v.nullish(count);
const flag = v.nullish(v.boolean());

const reportSchema = v.object({
  timestamp: text,
  hardware: v.object({
    gpu_name: text,
    vram_total_mib: amount,
    driver_version: text,
    cpu_name: text,
    cpu_cores: amount,
    ram_total_mib: amount,
    backend: text,
    backend_commit: text,
  }),
  model: v.object({
    path: text,
    name: v.string(),
    sha256: text,
    quantization: text,
    file_size_bytes: amount,
  }),
  winning_params: v.object({
    ngl: v.nullish(v.pipe(v.number(), v.integer())),
    flash_attn: flag,
    ct_k: text,
    ct_v: text,
    batch_size: whole,
    ubatch_size: whole,
    threads: whole,
    fmoe: flag,
    rtr: flag,
    amb: flag,
    // llama-dyno has no flag that changes these two.
    pp: v.optional(count, 512),
    tg: v.optional(count, 128),
  }),
  results: v.object({
    median_pp_tokens_per_sec: amount,
    median_tg_tokens_per_sec: amount,
    variance_pp: amount,
    variance_tg: amount,
  }),
  /** Only in the reports that llamatach writes. */
  llamatach: v.optional(
    v.object({
      measured_by: v.string(),
      caveats: texts,
      settings: v.optional(pinsSchema),
    }),
  ),
});
type Report = v.InferOutput<typeof reportSchema>;

/** Whose clock times each application. They take few of the settings, or none. */
const APPLICATIONS = new Map([
  ["ollama", "ollama"],
  ["lmstudio", "llama-dyno"],
]);

export function importDyno(value: unknown): ImportedRun {
  const report = checked(reportSchema, value);
  const measured = measurementOf(report);
  const warning: Warning =
    (measured.pp ?? measured.tg)
      ? {
          id: "no-samples",
          message:
            "llama-dyno keeps a median and a variance but no samples, so there is no interval.",
        }
      : { id: "no-speeds", message: "This llama-dyno report holds no speeds." };
  return importedRun("llama-dyno", report.timestamp, [measured], [warning]);
}

function measurementOf(report: Report): Measurement {
  const { hardware, model, winning_params: params, results, llamatach } = report;
  const kind = known(hardware.backend)?.toLowerCase() ?? "unknown";
  const clock = APPLICATIONS.get(kind);
  const { settings, otherSettings } = settingsOf(clock ? { pp: 0, tg: 0 } : params);
  const bytes = (mebibytes: number | null | undefined): number | null =>
    mebibytes ? mebibytes * MIB : null;
  const gpu = known(hardware.gpu_name);
  const driver = known(hardware.driver_version);
  // llama-dyno never asks the engine, and finds only the GPUs of NVIDIA, ROCm and Apple.
  const use: GpuUse = gpu
    ? gpuUse([gpu], settings, false)
    : { gpusUsed: [], caveats: settings.ngl === 0 ? [] : ["gpu-unconfirmed"] };
  // Of a split model, it hashes and sizes only the file that it was given.
  const split = /-\d{5}-of-\d{5}\.gguf$/i.test(model.name);
  return {
    machine: {
      cpu: known(hardware.cpu_name),
      threads: hardware.cpu_cores || null,
      memoryBytes: bytes(hardware.ram_total_mib),
      gpus: gpu ? [{ name: gpu, memoryBytes: bytes(hardware.vram_total_mib), driver }] : [],
    },
    gpusUsed: use.gpusUsed,
    model: {
      name: /\.gguf$/i.test(model.name) ? modelName(model.name) : model.name,
      path: known(model.path),
      quant: known(model.quantization)?.toUpperCase() ?? null,
      sizeBytes: split ? null : model.file_size_bytes || null,
      sha256: split ? null : (known(model.sha256)?.toLowerCase() ?? null),
    },
    // Beside an application, the commit is that of whatever llama-bench was on PATH.
    engine: { kind, version: null, commit: clock ? null : known(hardware.backend_commit) },
    measuredBy: llamatach?.measured_by ?? clock ?? "llama-bench",
    settings: (llamatach?.settings as Measurement["settings"] | undefined) ?? settings,
    otherSettings: llamatach?.settings && "amb" in llamatach.settings ? {} : otherSettings,
    workload: { promptTokens: params.pp, genTokens: params.tg, depth: 0 },
    pp: summaryOf(results.median_pp_tokens_per_sec, results.variance_pp),
    tg: summaryOf(results.median_tg_tokens_per_sec, results.variance_tg),
    caveats: llamatach ? CAVEATS.filter((id) => llamatach.caveats.includes(id)) : use.caveats,
  };
}

/** 0 threads is automatic, and a switch of ik_llama.cpp that is `false` was left to the build. */
function settingsOf(
  params: Report["winning_params"],
): Pick<Measurement, "settings" | "otherSettings"> {
  const { ngl, flash_attn: fa, batch_size: batch, ubatch_size: ubatch, threads } = params;
  const settings: Measurement["settings"] = {
    ...(typeof ngl === "number" && ngl >= 0 && { ngl }),
    ...(typeof fa === "boolean" && { fa }),
    ...(batch && { batch }),
    ...(ubatch && { ubatch }),
    ...(threads && { threads, threadsBatch: threads }),
    ...(params.fmoe && { fmoe: true }),
    ...(params.rtr && { rtr: true }),
  };
  // Its `amb` has no size.
  const otherSettings: Record<string, string> = params.amb ? { amb: "on" } : {};
  for (const [name, field] of [
    ["ctk", "ct_k"],
    ["ctv", "ct_v"],
  ] as const) {
    const given = params[field]?.toLowerCase();
    const type = CACHE_TYPES.find((one) => one === given);
    if (type) settings[name] = type;
    else if (given) otherSettings[field] = given;
  }
  return { settings, otherSettings };
}

/** It writes 0 or `null` for a figure that it could not measure. */
function summaryOf(
  median: number | null | undefined,
  variance: number | null | undefined,
): Summary | null {
  return median ? { median, variance: variance || null, low: null, high: null, samples: [] } : null;
}
