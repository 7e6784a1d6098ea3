import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { dynoReport } from "../../src/features/report/dyno.ts";
import { comparableMeasurements } from "../../src/features/runs/kind.ts";
import { parseRecord, readRecord } from "../support/runs.ts";
import { Unreadable } from "../../src/runs/unreadable.ts";
import { storedRun } from "../runs/stored.ts";
import { sample } from "../support/needs.ts";
import { benchRow, benchRun, dynoFile, folderOf } from "./files.ts";

const read = (value) => comparableMeasurements(parseRecord(JSON.stringify(value)));
const lines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
const warningIds = (run) => run.warnings.map(({ id }) => id);

function csvOf(rows, separator = ",") {
  const names = Object.keys(rows[0]).filter((name) => !name.startsWith("samples"));
  const cell = (value) => `"${String(value === true ? 1 : value).replaceAll('"', '""')}"`;
  const body = rows.map((row) => names.map((name) => cell(row[name])).join(separator));
  return `${[names.join(separator), ...body].join("\n")}\n`;
}

describe("llama-dyno's report", () => {
  test("gives what it holds, and no samples, interval or thread count", () => {
    const [one] = read(dynoFile());
    expect(one.pp).toEqual({ median: 2500, variance: 12.5, low: null, high: null, samples: [] });
    expect(one.tg.variance).toBeNull();
    expect(one.settings).toEqual({
      ngl: 99,
      fa: true,
      ctk: "q8_0",
      ctv: "q8_0",
      batch: 1024,
      ubatch: 256,
    });
    expect(one.model).toMatchObject({ name: "gemma-Q4_0", quant: "Q4_0", sizeBytes: 7e9 });
    expect(one.gpusUsed).toEqual(["NVIDIA GeForce RTX 4070"]);
  });

  test("as the real program wrote it", async (context) => {
    const [one] = comparableMeasurements(
      await readRecord(sample(context, "engines/dyno-report.json")),
    );
    expect(one).toMatchObject({
      machine: { cpu: "AMD EPYC", gpus: [] },
      gpusUsed: [],
      model: { name: "small", quant: null },
      pp: { median: 1057.94009 },
      tg: { median: 353.349345 },
    });
  });

  test("has 0 and null for unknown", () => {
    const results = { median_pp_tokens_per_sec: 0, median_tg_tokens_per_sec: null };
    const run = parseRecord(JSON.stringify(dynoFile({ results })));
    expect(comparableMeasurements(run)).toMatchObject([{ pp: null, tg: null }]);
    expect(warningIds(run)).toEqual(["no-speeds"]);
  });

  test("credits no GPU at ngl 0, no settings to an application, and no hash to a split model", () => {
    expect(read(dynoFile({ params: { ngl: 0 } }))[0].gpusUsed).toEqual([]);
    const [served] = read(dynoFile({ hardware: { backend: "ollama" } }));
    expect([served.measuredBy, served.settings]).toEqual(["ollama", {}]);
    const [split] = read(dynoFile({ model: { name: "big-00001-of-00002.gguf" } }));
    expect(split.model).toMatchObject({ name: "big", sha256: null, sizeBytes: null });
  });

  test("is refused by the field that is wrong", () => {
    const bad = dynoFile({ results: { median_tg_tokens_per_sec: "fast" } });
    expect(() => read(bad)).toThrow(/^results.median_tg_tokens_per_sec: /);
  });
});

describe("llama-bench's output", () => {
  const sweep = [256, 512].flatMap((n_ubatch) => [
    benchRow(512, 0, n_ubatch * 10, { n_ubatch }),
    benchRow(0, 128, 50, { n_ubatch }),
  ]);

  test("gives a measurement for each setting, with its samples and no interval", () => {
    const found = read(sweep);
    expect(found.map(({ settings, pp }) => [settings.ubatch, Math.round(pp.median)])).toEqual([
      [256, 2560],
      [512, 5120],
    ]);
    expect(found[0]).toMatchObject({
      machine: { cpu: "Some CPU" },
      gpusUsed: ["NVIDIA H200"],
      model: { name: "big", quant: "Q4_K_M", sizeBytes: null },
      engine: { kind: "llama.cpp", version: "6999", commit: "925bb95" },
      tg: { median: 50, low: null, high: null },
    });
    expect(found[0].tg.samples).toHaveLength(3);
    expect(parseRecord(lines(sweep))).toEqual(parseRecord(JSON.stringify(sweep)));
  });

  test("as CSV gives means, marked so, and no samples", () => {
    const [one] = comparableMeasurements(parseRecord(csvOf(sweep)));
    expect(one.tg).toEqual({
      median: sweep[1].avg_ts,
      variance: 4,
      low: null,
      high: null,
      samples: [],
    });
    expect(one.caveats).toEqual(["mean"]);
    expect(one.settings).toEqual(read(sweep)[0].settings);
  });

  test("reads the same in any encoding, line ending and separator", async () => {
    const csv = csvOf(sweep);
    const folder = folderOf({
      crlf: `\uFEFF${csv.replaceAll("\n", "\r\n")}`,
      wide: Buffer.from(`\uFEFF${csv}`, "utf16le"),
      german: csvOf(sweep, ";").replace(/(?<="\d+)\.(?=\d+")/g, ","),
      logged: `ggml_cuda_init: found 1 CUDA devices:\n${csv}\nbuild: 925bb95 (6999)\n`,
      appended: csvOf(sweep.slice(0, 2)) + csvOf(sweep.slice(2)),
    });
    for (const name of ["crlf", "wide", "german", "logged", "appended"])
      expect(await readRecord(join(folder, name)), name).toEqual(parseRecord(csv));
  });

  test("is refused with separators of thousands, which would pass for decimal commas", () => {
    const csv = (avg_ts, avg_ns) => csvOf([benchRow(512, 0, 1, { avg_ts, avg_ns })]);
    expect(comparableMeasurements(parseRecord(csv("1024,0", "5E+08")))[0].pp.median).toBe(1024);
    for (const time of ["500000000", "500,000,000"])
      expect(() => parseRecord(csv("1,024", time))).toThrow(/as llama-bench writes them/);
  });

  test("keeps any file name through CSV", () => {
    const name = fc.string({ unit: fc.constantFrom('"', ",", ";", "a", "é", "'") });
    fc.assert(
      fc.property(name, (text) => {
        const csv = csvOf([benchRow(512, 0, 10, { model_filename: `${text}.gguf` })]);
        return comparableMeasurements(parseRecord(csv))[0].model.path === `${text}.gguf`;
      }),
      { seed: 1 },
    );
  });

  test("uses each test once, keeps depths apart, and leaves out -pg", () => {
    const rows = [
      benchRow(64, 0, 1),
      benchRow(512, 0, 2),
      benchRow(0, 128, 3),
      benchRow(0, 128, 4, { n_depth: 4096 }),
      benchRow(512, 128, 5),
    ];
    const run = parseRecord(lines(rows));
    expect(comparableMeasurements(run).map(({ workload }) => Object.values(workload))).toEqual([
      [512, 128, 0],
      [64, 0, 0],
      [0, 128, 4096],
    ]);
    expect(warningIds(run)).toContain("mixed-tests");
  });

  test("tells apart settings that llamatach lacks", () => {
    const rows = [0, 50].map((poll) => benchRow(512, 0, 10, { poll, type_k: "q5_1" }));
    expect(read(rows).map(({ otherSettings }) => otherSettings)).toEqual([
      { type_k: "q5_1", poll: "0" },
      { type_k: "q5_1", poll: "50" },
    ]);
  });

  test.for([
    [{ devices: "none" }, []],
    [{ n_gpu_layers: 0 }, []],
    [{ n_gpu_layers: -1 }, ["A", "B (x, y)"]],
    [{ devices: "CUDA1" }, ["B (x, y)"]],
    [{ split_mode: "none" }, ["A"]],
    [{ tensor_split: "0.00/1.00" }, ["B (x, y)"]],
    [{ gpu_info: "10.0.0.7:50052" }, ["RPC"]],
  ])("with %j credits %j", ([fields, gpus]) => {
    const row = benchRow(512, 0, 10, Object.assign({ gpu_info: "A, B (x, y)" }, fields));
    expect(read(row)[0].gpusUsed).toEqual(gpus);
  });

  test.for([
    ["llama 7B Q2_K - Medium", "Q2_K"],
    ["qwen3 8B IQ4_XS - 4.25 bpw", "IQ4_XS"],
    ["llama 7B IQ3_S mix - 3.66 bpw", "IQ3_M"],
    ["gpt-oss 20B MXFP4 MoE", "MXFP4_MOE"],
    ["gpt2 0.1B all F32", "F32"],
    ["llama ?B unknown, may not work", null],
  ])("names the quantisation of %s", ([model_type, quant]) => {
    expect(read(benchRow(512, 0, 10, { model_type }))[0].model.quant).toBe(quant);
  });

  test("cut off anywhere, gives whole rows or a refusal, and never another speed", () => {
    for (const text of [lines(sweep), csvOf(sweep), JSON.stringify(sweep, null, 2)]) {
      const speeds = (part) =>
        comparableMeasurements(parseRecord(part)).flatMap(({ pp, tg }) => [pp?.median, tg?.median]);
      const whole = [undefined, ...speeds(text)];
      const outcome = (length) => {
        try {
          return speeds(text.slice(0, length)).every((speed) => whole.includes(speed));
        } catch (error) {
          return error instanceof Unreadable;
        }
      };
      expect(
        Array.from({ length: text.length / 3 }, (_, n) => 3 * n).filter((n) => !outcome(n)),
      ).toEqual([]);
      expect(warningIds(parseRecord(text.slice(0, -200)))).toContain("damaged-rows");
    }
  });

  test("of ik_llama.cpp has its switches, and -gp as generation at depth", async (context) => {
    const found = comparableMeasurements(await readRecord(sample(context, "engines/ik-moe.out")));
    expect(found).toMatchObject([
      { engine: { kind: "ik_llama.cpp", commit: null }, settings: { rtr: true, amb: 256 } },
      { workload: { promptTokens: 0, genTokens: 16, depth: 64 }, pp: null },
    ]);
    expect(found[1].tg.median).toBeCloseTo(1721.12, 1);
  });

  test.for(["ik-bad-cache.out", "v0.4.0-fails-midway.out"])(
    "%s keeps its good row",
    (name, context) => {
      const run = parseRecord(readFileSync(sample(context, `engines/${name}`), "utf8"));
      expect(comparableMeasurements(run)).toMatchObject([
        { workload: { promptTokens: 16 }, tg: null },
      ]);
    },
  );
});

test("an imported run reads back from its own JSON, and a newer format says to upgrade", async () => {
  const run = parseRecord(JSON.stringify(dynoFile()));
  const folder = folderOf({ same: run, newer: { ...run, format: 2 } });
  expect(await readRecord(join(folder, "same"))).toEqual(run);
  await expect(readRecord(join(folder, "newer"))).rejects.toMatchObject({
    fix: "Upgrade llamatach.",
  });
});

describe("the report written for llama-dyno", () => {
  test("holds a tune's pp512 and tg128, and reads back", () => {
    const tune = storedRun("tune-command");
    const [back] = read(dynoReport(tune));
    expect(back).toMatchObject({
      measuredBy: "llama-bench",
      pp: { median: tune.standard.pp.median },
      tg: { median: tune.standard.tg.median },
      model: { sha256: tune.model.sha256 },
      settings: { ubatch: 128, threads: 1 },
      caveats: ["busy-machine"],
    });
  });

  test("has every field of a real one", (context) => {
    const real = JSON.parse(readFileSync(sample(context, "engines/dyno-report.json"), "utf8"));
    const shape = (value) =>
      value && typeof value === "object"
        ? Array.isArray(value)
          ? [shape(value[0])]
          : Object.fromEntries(Object.entries(value).map(([key, one]) => [key, shape(one)]))
        : null;
    expect(shape(dynoReport(storedRun("tune-command")))).toMatchObject(shape(real));
  });

  test("names only the GPUs that were used", () => {
    const gpus = ["RTX 3090", "RTX 3090"];
    expect(dynoReport(benchRun({ gpus }))).toMatchObject({
      hardware: { gpu_name: "2 x RTX 3090", vram_total_mib: 32768, cuda_version: "13.0" },
    });
    expect(dynoReport(benchRun({ gpus, settings: { cpuOnly: true } }))).toMatchObject({
      hardware: { gpu_name: "Unknown", vram_total_mib: 0 },
      winning_params: { ngl: 0 },
    });
  });

  test("is refused for speeds at depth, which it would pass off as others", () => {
    expect(() => dynoReport(benchRun({ workload: { depth: 2048 } }))).toThrow(/only at depth/);
    expect(() => dynoReport(storedRun("run"))).toThrow(/no speeds/);
  });
});
