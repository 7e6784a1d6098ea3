import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { marked } from "marked";
import { describe, expect, test } from "vitest";
import { results } from "../../src/features/results/results.ts";
import { checkResults } from "../../src/features/results/check.ts";
import { dynoReport } from "../../src/features/report/dyno.ts";
import { csvCell } from "../../src/features/results/report/csv.ts";
import { redact } from "../../src/runs/redact/redact.ts";
import { llamatach } from "../cli/llamatach.ts";
import { storedRun } from "../runs/stored.ts";
import { benchRow, benchRun, dynoFile, folderOf, HOSTILE } from "./files.ts";

const numbered = (values) =>
  folderOf(Object.fromEntries(values.map((one, n) => [`${n}.json`, one])));
const rowsOf = async (values, options = {}) =>
  (await results({ dir: numbered(values), ...options })).tables.flatMap(({ rows }) => rows);
const reasons = (problems) => problems.map(({ file, reason }) => `${file} ${reason}`);

describe("the tables", () => {
  test("never hold two workloads, and the standard one comes first", async () => {
    const deep = { workload: { depth: 2048 } };
    const runs = [
      { ...deep, tg: 900 },
      { ...deep, tg: 950 },
      { tg: 10 },
      { workload: { genTokens: 16 } },
    ];
    const { tables } = await results({ dir: numbered(runs.map((one) => benchRun(one))) });
    expect(
      tables.map(({ workload, rows }) => [
        workload.genTokens,
        workload.depth,
        rows.map(({ tg }) => tg.median),
      ]),
    ).toEqual([
      [128, 0, [10]],
      [128, 2048, [950, 900]],
      [16, 0, [100]],
    ]);
  });

  test("show a tune on pp512 and tg128, and under what was timed if it had another aim", async () => {
    const tune = storedRun("tune-command");
    expect(await rowsOf([tune])).toMatchObject([
      { measuredBy: "llama-bench", tg: tune.standard.tg },
    ]);
    const workload = { promptTokens: 2048, genTokens: 256, depth: 1024, ctx: 4096 };
    const winner = { ...tune.winner, timed: { ...workload, genTokens: 32 } };
    const { tables } = await results({ dir: numbered([{ ...tune, workload, winner }]) });
    expect(tables).toMatchObject([
      { workload: { promptTokens: 512, genTokens: 128 } },
      {
        workload: { promptTokens: 2048, genTokens: 32 },
        rows: [{ measuredBy: "llama-server", tg: winner.tg }],
      },
    ]);
    const own = await results({ dir: numbered([{ ...tune, ownPrompt: true }]) });
    expect(own.tables.map((table) => table.workload.ownPrompt)).toEqual([false, true]);
  });

  test("credit only the GPUs that held layers", async () => {
    const gpus = ["RTX 4090", "RTX 3060"];
    const cpuBuild = benchRun({ gpus, tg: 5 });
    cpuBuild.engines[0].devices = [];
    const runs = [
      benchRun({ gpus, tg: 9 }),
      benchRun({ gpus, tg: 8, settings: { split: [1, 0] } }),
      benchRun({ gpus, tg: 7, settings: { cpuOnly: true } }),
      benchRun({ gpus, tg: 6, settings: { ngl: 0 } }),
      cpuBuild,
    ];
    expect((await rowsOf(runs)).map(({ gpu, caveats }) => [gpu, ...caveats])).toEqual([
      ["RTX 4090 + RTX 3060"],
      ["RTX 4090"],
      [null],
      [null, "gpu-assisted"],
      [null],
    ]);
    expect(await rowsOf(runs, { gpu: "4090" })).toHaveLength(2);
    expect(await rowsOf(runs, { gpu: "CPU" })).toHaveLength(3);
  });

  test("mark random weights, and hide a prompt speed that was not at the depth", async () => {
    const random = dynoFile({ model: { name: "random-weights-Q4_K.gguf" } });
    const deep = benchRun({ model: "Random weights", workload: { depth: 64 } });
    deep.warnings = [{ id: "no-prompt-depth", message: `${deep.engines[0].id} cannot.` }];
    expect(await rowsOf([random, deep])).toMatchObject([
      { caveats: ["random-weights", "gpu-unconfirmed"] },
      { caveats: ["random-weights", "no-prompt-depth"], pp: null },
    ]);
  });

  test("filter by words in any case and spelling, and sort as asked", async () => {
    const runs = [
      benchRun({
        gpus: ["NVIDIA GeForce RTX 4090"],
        model: "Qwen3 8B",
        quant: "Q4_K_M",
        pp: 1,
        tg: 3,
      }),
      benchRun({ gpus: ["NVIDIA GeForce RTX 4090"], model: "Qwen3 30B", pp: 3, tg: 2 }),
      benchRun({ gpus: ["Apple M4"], model: "Gemma", pp: 2, tg: 1 }),
    ];
    const models = async (options) =>
      (await rowsOf(runs, options)).map(({ model }) => model).join();
    expect(await models({ gpu: "rtx4090", model: "q4_k_m QWEN" })).toBe("Qwen3 8B");
    expect(await models({ gpu: "all", model: "gemma" })).toBe("Gemma");
    expect(await models({ gpu: ".*" })).toBe("");
    expect(await models({ sort: "pp" })).toBe("Qwen3 30B,Gemma,Qwen3 8B");
    expect(await models({ sort: "model" })).toBe("Gemma,Qwen3 8B,Qwen3 30B");
    expect(await models({ sort: "date" })).toBe("Gemma,Qwen3 30B,Qwen3 8B");
  });
});

describe("a checkout", () => {
  test("is read past .git, loops, its own files and bad ones, which are named", async () => {
    const dir = folderOf({
      ".git/hidden.json": benchRun(),
      "package.json": { name: "site" },
      "results/a/good.json": benchRun(),
      "results/a/dyno.json": dynoFile(),
      "results/a/bench.jsonl": `${JSON.stringify(benchRow(512, 0, 9))}\n{"build_commit": "92`,
      "results/b/cut.json": JSON.stringify(benchRun()).slice(0, 900),
      "results/b/fast.json": benchRun({ tg: 1e9 }),
      "results/b/huge.json": "",
      "results/b/newer.json": { ...benchRun(), format: 2 },
      "results/b/other.json": { hello: 1 },
      "results/b/wrong.json": { ...benchRun(), workload: null },
    });
    truncateSync(join(dir, "results/b/huge.json"), 2 ** 32);
    execFileSync("mkfifo", [join(dir, "results/b/pipe.json")]);
    symlinkSync(dir, join(dir, "results/a/loop"));
    symlinkSync("self.json", join(dir, "results/b/self.json"));
    const { status, stdout, stderr } = await llamatach().run("search", "-d", dir, "--json");
    const { tables, skipped } = JSON.parse(stdout);
    expect(status).toBe(0);
    expect(tables.flatMap(({ rows }) => rows)).toHaveLength(3);
    expect(reasons(skipped).join().replaceAll("results/b/", "")).toBe(
      "cut.json unreadable,fast.json impossible,huge.json unreadable,newer.json newer-format,other.json foreign,pipe.json unreadable,self.json unreadable,wrong.json schema",
    );
    for (const { file } of skipped) expect(stderr).toContain(`Skipped ${file}:`);
    expect(stderr).toMatch(/Upgrade\s+llamatach/);
    expect(stderr).toContain("results/a/bench.jsonl: Rows left out");
    expect(stdout).not.toContain(dir);
  });

  test("of thousands of files gives each row once, in a fixed order", async () => {
    const files = Array.from({ length: 2500 }, (_, n) => (n % 500 === 0 ? "{" : dynoFile()));
    const found = await llamatach().json("results", "--dir", numbered(files));
    const names = (bad) =>
      files.flatMap((file, n) => ((file === "{") === bad ? `${n}.json` : [])).sort();
    expect(found.tables[0].rows.map(({ file }) => file)).toEqual(names(false));
    expect(found.skipped.map(({ file }) => file)).toEqual(names(true));
  });

  test("shows a tune alike in any layout of its JSON, and checks its trials only in --check", async () => {
    const tune = storedRun("tune-command");
    const broken = { ...tune, trials: [{}] };
    const dir = numbered([0, 1, 2, 4].map((indent) => JSON.stringify(broken, null, indent)));
    const [first, ...others] = (await results({ dir })).tables[0].rows;
    expect(first.tg).toEqual(tune.standard.tg);
    expect(others.map((row) => ({ ...row, file: first.file }))).toEqual([first, first, first]);
    const { problems } = await checkResults(dir);
    expect(problems.map(({ reason }) => reason)).toEqual(Array(4).fill("schema"));
  });

  test("passes --check with all that submit writes", async () => {
    const names = ["bench", "run", "tune-command"];
    const shared = names.map((name) => redact({ ...storedRun(name), rpc: ["box.lan:50052"] }));
    const dir = numbered([...shared, dynoReport(redact(storedRun("tune-embedded"))), dynoFile()]);
    expect(await llamatach().run("results", "--check", "--dir", dir)).toMatchObject({
      status: 0,
      stdout: "5 files checked, with no problem.\n",
    });
  });

  test("fails --check with each bad file and why, and never prints the secret", async () => {
    const token = `hf_${"a1".repeat(17)}`;
    const [good, forged, tune] = [benchRun(), benchRun(), storedRun("tune-command")];
    forged.results[0].tg.median *= 2;
    const dir = folderOf({
      "a.json": good,
      "copy.json": good,
      "deep.json": `{"x":${"[".repeat(1e5)}${"]".repeat(1e5)},${JSON.stringify(benchRun()).slice(1)}`,
      "dyno-copy.json": dynoReport(good),
      "forged.json": forged,
      "home.json": dynoFile({ model: { path: "C:\\Users\\ada\\m.gguf" } }),
      "home.jsonl": [1, 2]
        .map((n) => JSON.stringify(benchRow(n, 0, 9, { model_filename: "/home/ada/m.gguf" })))
        .join("\n"),
      "host.json": { ...benchRun(), rpc: ["192.168.1.20:50052"] },
      "token.json": { ...benchRun(), note: `see ${token}` },
      "trials.json": { ...tune, trials: [{ stage: 1 }] },
      "zero.json": {
        ...dynoFile({ results: { median_pp_tokens_per_sec: 0, median_tg_tokens_per_sec: 0 } }),
      },
    });
    expect(reasons((await checkResults(dir)).problems)).toEqual([
      "copy.json duplicate",
      "deep.json unreadable",
      "dyno-copy.json duplicate",
      "forged.json impossible",
      "home.json private",
      "home.jsonl private",
      "host.json private",
      "token.json private",
      "trials.json schema",
      "zero.json no-speeds",
    ]);
    const { status, stdout } = await llamatach().run("results", "--check", "--dir", dir);
    expect(status).toBe(1);
    expect(stdout).toContain("copy.json: It is the same run as a.json.");
    expect(stdout).toContain("home.json: It holds a home folder in model.path.");
    expect(stdout).toContain("10 of 11 files failed.");
    expect(stdout).not.toMatch(/ada\b|hf_|192/);
  });
});

describe("the formats", () => {
  const dir = numbered(HOSTILE.map((model, n) => benchRun({ model, tg: 100 - n })));
  const printed = async (...flags) =>
    (await llamatach().run("results", "--dir", dir, flags)).stdout;

  test("keep a name as text in Markdown", async () => {
    const { rows } = marked
      .lexer(await printed("--format", "md"))
      .find(({ type }) => type === "table");
    const tokens = rows.map((cells) => cells[1].tokens);
    expect(tokens.flat().filter(({ type }) => !["text", "escape"].includes(type))).toEqual([]);
    expect(tokens.map((parts) => parts.map(({ text }) => text).join(""))).toEqual(HOSTILE);
  });

  test("keep a name as text in CSV", async () => {
    expect(await printed("--format", "CSV")).toContain(",AMD EPYC,'=1+1,Q4_K_S,llama.cpp,");
    const cells = ["=1+1", " @x", "-2", "a;=1", 'a,"b"', "a\n=1", "gpt-2", -2, null];
    expect(cells.map((cell) => csvCell(cell)).join(" ")).toBe(
      `'=1+1 ' @x '-2 "a;'=1" "a,""b""" a =1 gpt-2 -2 `,
    );
  });

  test("fit the terminal, and pass it no escape code", async () => {
    const long = {
      gpus: ["NVIDIA GeForce RTX 4070 Ti SUPER"],
      model: `\x1b[2J${"long ".repeat(40)}`,
    };
    const { stdout } = await llamatach().run("results", "--dir", numbered([benchRun(long)]));
    expect(stdout).toMatch(/^RTX 4070 Ti SUPER .*… .* 1000 +100\.0$/m);
    expect(stdout.split("\n").filter((line) => line.length > 80 || /\p{Cc}/u.test(line))).toEqual(
      [],
    );
  });

  test("go to a file by its extension, and never over a result", async () => {
    const folder = folderOf({ "kept.json": dynoFile() });
    const write = (name) => llamatach().run("results", "-d", dir, "-o", join(folder, name));
    expect(await write("all.csv")).toMatchObject({ status: 0, stdout: "" });
    expect(readFileSync(join(folder, "all.csv"), "utf8")).toBe(await printed("--format", "csv"));
    expect((await write("kept.json")).status).toBe(2);
    expect(JSON.parse(readFileSync(join(folder, "kept.json"), "utf8"))).toEqual(dynoFile());
  });
});

test.for([
  [["--dir", "no-such-folder"], "no such file or directory"],
  [["--dir", "package.json"], "is not a folder"],
  [["--dir", ""], "--dir cannot be"],
  [["--format", "pdf"], "Give one of"],
  [["--sort", "price"], "Give one of"],
  [["--json", "--format", "csv"], "disagree"],
  [["-o", "table.pdf"], "does not tell the format"],
  [["--check", "results"], "goes after --dir"],
])("results %j exits 2", async ([flags, cause]) => {
  const { status, stderr } = await llamatach().run("results", flags);
  expect([status, stderr.replace(/\s+/g, " ")]).toEqual([2, expect.stringContaining(cause)]);
});
