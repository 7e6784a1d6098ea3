import { execFileSync } from "node:child_process";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { dynoReport } from "../../src/features/report/dyno.ts";
import { comparableMeasurements } from "../../src/features/runs/kind.ts";
import { readRecord } from "../support/runs.ts";
import { llamatach, tinyModel } from "../cli/llamatach.ts";
import { storedRun } from "../runs/stored.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { benchRow, benchRun, dynoFile, folderOf } from "./files.ts";

const QUIET = { encoding: "utf8", stdio: ["ignore", "pipe", "pipe"] };

test.for(["5649", "6999", "9222", "v0.4.0"])(
  "each output of llama-bench %s is read",
  async (name, context) => {
    const program = join(build(context, name), "llama-bench");
    const model = await tinyModel({}, 'a "b" é.gguf');
    const sweep = ["-m", model, ..."-p 32 -n 4 -r 3 -t 1 -ub 16,32 -d 0,8".split(" ")];
    for (const format of ["json", "jsonl", "csv"]) {
      const output = execFileSync(program, [...sweep, "-o", format], QUIET);
      const run = await readRecord(join(folderOf({ output }), "output"));
      const found = comparableMeasurements(run);
      expect(
        found.map(({ settings, workload }) => [settings.ubatch, workload.depth]).join(" "),
      ).toBe("16,0 16,8 32,0 32,8");
      for (const { pp, tg, ...rest } of found) {
        expect([pp.low, tg.samples.length]).toEqual([null, format === "csv" ? 0 : 3]);
        expect(rest).toMatchObject({
          gpusUsed: [],
          model: { name: expect.stringMatching(/^a "b" [é\uFFFD]$/), quant: "Q4_K_S" },
          settings: { threads: 1 },
        });
        expect(rest.otherSettings).toEqual({});
      }
      const [, printed] =
        format === "csv" ? /"([\d.]+)","[\d.]+"$/m.exec(output) : /"avg_ts": ([\d.]+)/.exec(output);
      const { samples, median } = found[0].pp;
      expect(
        (samples.length > 0 ? samples.reduce((a, b) => a + b) / 3 : median) / printed,
      ).toBeCloseTo(1, 5);
    }
  },
);

test("bench --from replays the fastest setting in llama-bench's file, and llama-dyno's winner", async (context) => {
  const engine = ["--engine", build(context, "v0.4.0"), "--runs", "1"];
  const model = await tinyModel();
  const rows = [16, 32, 8].flatMap((n_ubatch) => {
    const fields = { n_ubatch, n_threads: 1, model_filename: model, no_kv_offload: true };
    return [benchRow(64, 0, n_ubatch, fields), benchRow(0, 8, 50, fields)];
  });
  const folder = folderOf({
    rows,
    dyno: dynoFile(),
    ollama: dynoFile({ hardware: { backend: "ollama" } }),
  });
  const { json, run } = llamatach();

  const swept = await json("bench", "--from", join(folder, "rows"), engine);
  expect(swept).toMatchObject({
    workload: { promptTokens: 64, genTokens: 8 },
    results: [{ settings: { ubatch: 32, threads: 1 } }],
  });
  expect(swept.warnings.map(({ id }) => id)).toEqual(
    expect.arrayContaining(["one-of-many", "settings-left-out"]),
  );

  const tuned = await json("bench", model, "--from", join(folder, "dyno"), "--ctv", "f16", engine);
  expect(tuned.results[0].settings).toMatchObject({
    batch: 1024,
    ubatch: 256,
    ctk: "q8_0",
    ctv: "f16",
  });
  expect(tuned.warnings.map(({ id }) => id)).toContain("other-model");
  expect((await run("bench", "--from", join(folder, "dyno"))).stderr).toContain("Give your copy");
  expect((await run("bench", model, "--from", join(folder, "ollama"))).status).toBe(2);
});

test("llama-dyno reads the reports that llamatach writes, and the other way round", async (context) => {
  const PATH = [build(context, "dyno", "dyno"), build(context, "v0.4.0"), process.env.PATH].join(
    delimiter,
  );
  const cwd = folderOf({
    "tune.json": dynoReport(storedRun("tune-command")),
    "bench.json": dynoReport(benchRun({ gpus: ["RTX 4090"], tg: 123.4 })),
  });
  const dyno = (...args) =>
    execFileSync("dyno", args, { ...QUIET, cwd, env: { ...process.env, PATH, COLUMNS: "200" } });
  const model = await tinyModel();
  expect(dyno("search", "4090", "--dir", ".")).toMatch(
    /RTX 4090 .*dense\.gguf .*Q4_K_S .*123\.4 .*1000\.0/,
  );
  expect(dyno("compare", "tune.json", "bench.json")).toMatch(/349\.9.*123\.4/);
  expect(dyno("report", model, "--from-json", "tune.json")).toContain(
    "| Text generation | 349.9 tok/s |",
  );

  const dir = tempFolder();
  dyno("tune", model, "--quick", "--quiet", "--json-out", join(dir, "tuned.json"));
  dyno("report", model, "--no-tune", "--json", join(dir, "untuned.json"));
  expect(await llamatach().json("results", "--dir", dir)).toMatchObject({
    tables: [{ rows: [{ model: "tiny", file: "tuned.json", tg: { low: null, samples: [] } }] }],
    skipped: [{ file: "untuned.json", reason: "no-speeds" }],
  });
});
