import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { summarise } from "../../src/measure/stats/summary.ts";
import { storedRun } from "../runs/stored.ts";
import { tempFolder } from "../support/folders.ts";

export const HOSTILE = ["<script>alert(1)</script>", "a|b", "=1+1", "$(x)", '"><img src=x>', "*a*"];

/** Writes each value at its path: text as it is, anything else as JSON. */
export function folderOf(files, root = tempFolder()) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    const raw = typeof content === "string" || Buffer.isBuffer(content);
    writeFileSync(join(root, path), raw ? content : JSON.stringify(content, null, 2));
  }
  return root;
}

let made = 0;

/** A real bench with one result, moved to another machine and model. */
export function benchRun(changes = {}) {
  const { gpus = [], model = "dense", quant = "Q4_K_S", pp = 1000, tg = 100 } = changes;
  const run = storedRun("bench");
  const around = (speed) => summarise([speed * 0.98, speed, speed * 1.02], true);
  const [result] = run.results;
  const devices = gpus.map((description, index) => ({
    name: `CUDA${index}`,
    description,
    memoryBytes: 2 ** 34,
    freeBytes: null,
  }));
  const card = { vendor: "nvidia", memoryBytes: 2 ** 34, freeBytes: null, unified: false };
  made++;
  return {
    ...run,
    id: `20261201-000000-${made.toString(16).padStart(4, "0")}`,
    createdAt: new Date(Date.UTC(2026, 0, made)).toISOString(),
    hardware: {
      ...run.hardware,
      gpus: gpus.map((name) => ({
        ...card,
        name,
        driver: "580.1",
        runtime: "CUDA 13.0",
        cores: null,
      })),
    },
    model: { ...run.model, name: model, quant },
    engines: [{ ...run.engines[0], devices }],
    workload: { ...run.workload, ...changes.workload },
    results: [
      {
        ...result,
        settings: { ...result.settings, ...changes.settings },
        pp: around(pp),
        tg: around(tg),
      },
    ],
    warnings: [],
  };
}

/** With the fields of llama-dyno 1.6.0. */
export function dynoFile({ hardware = {}, model = {}, params = {}, results = {} } = {}) {
  return {
    dyno_version: "1.6.0",
    timestamp: "2026-03-01T10:19:08.237011+00:00",
    hardware: {
      gpu_name: "NVIDIA GeForce RTX 4070",
      vram_total_mib: 12282,
      driver_version: "560.94",
      cpu_name: "Some CPU",
      cpu_cores: 16,
      ram_total_mib: 32000,
      backend: "llama.cpp",
      backend_commit: null,
      ...hardware,
    },
    model: {
      path: "/models/gemma-Q4_0.gguf",
      name: "gemma-Q4_0.gguf",
      sha256: "ab".repeat(32),
      quantization: "Q4_0",
      file_size_bytes: 7e9,
      ...model,
    },
    winning_params: {
      ngl: 99,
      flash_attn: true,
      ct_k: "q8_0",
      ct_v: "q8_0",
      batch_size: 1024,
      ubatch_size: 256,
      threads: 0,
      fmoe: false,
      rtr: false,
      amb: false,
      pp: 512,
      tg: 128,
      ...params,
    },
    results: {
      median_pp_tokens_per_sec: 2500,
      median_tg_tokens_per_sec: 55.5,
      variance_pp: 12.5,
      variance_tg: 0,
      ...results,
    },
  };
}

/** One of llama-bench's rows, with three repeats around `speed`. */
export function benchRow(prompt, gen, speed, fields = {}) {
  const speeds = [speed / 2, speed, speed * 1.1];
  return {
    build_commit: "925bb95",
    build_number: 6999,
    cpu_info: "OpenBLAS, Some CPU",
    gpu_info: "NVIDIA H200",
    backends: "CUDA,BLAS",
    model_filename: "C:\\models\\big-00001-of-00002.gguf",
    model_type: "llama 70B Q4_K - Medium",
    n_batch: 2048,
    n_ubatch: 512,
    n_threads: 8,
    type_k: "f16",
    type_v: "f16",
    n_gpu_layers: 99,
    split_mode: "layer",
    main_gpu: 0,
    flash_attn: true,
    devices: "auto",
    tensor_split: "0.00",
    n_prompt: prompt,
    n_gen: gen,
    n_depth: 0,
    test_time: "2026-03-01T10:00:00Z",
    avg_ts: speeds.reduce((sum, one) => sum + one) / 3,
    stddev_ts: 2,
    samples_ns: speeds.map((one) => ((prompt + gen) * 1e9) / one),
    samples_ts: speeds,
    ...fields,
  };
}
