import { createHash } from "node:crypto";
import { copyFileSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { split } from "shlex";
import { expect, test } from "vitest";
import { writeRandomModel } from "../../src/model/synthetic/random-model.ts";
import { storedRun } from "../runs/stored.ts";
import { tempFolder } from "../support/folders.ts";
import { build, sample } from "../support/needs.ts";
import { expectValidRun, llamatach, SHORT, tinyModel } from "./llamatach.ts";

const TUNE = storedRun("tune-command");
const read = (path) => readFileSync(path, "utf8");
const sha256 = (path) => createHash("sha256").update(readFileSync(path)).digest("hex");

/** A CLI whose store holds these runs. */
function withRuns(runs, env) {
  const cli = llamatach(env);
  mkdirSync(join(cli.home, "runs"));
  for (const run of runs)
    writeFileSync(join(cli.home, "runs", `${run.id}.json`), JSON.stringify(run));
  return cli;
}

test("a model with no run is tuned once, unless --no-tune, and again once it is another model", async (context) => {
  const [cli, model] = [llamatach(), await tinyModel()];
  const engine = ["--engine", build(context, "v0.4.0")];
  const refused = await cli.run("report", model, "--no-tune");
  expect(refused.status).toBe(2);
  expect(refused.stderr).toContain("Leave out --no-tune");
  expect(cli.stored()).toEqual([]);

  const tuned = await cli.json("report", model, "--quick", engine);
  expectValidRun(tuned);
  expect(tuned.winner.memory.at(-1).weightsBytes).toBeGreaterThan(tuned.model.sizeBytes / 2);
  expect(tuned).toMatchObject({ kind: "tune", status: "done", model: { sha256: sha256(model) } });
  await cli.json("bench", model, engine, SHORT, "--runs", "1");
  const link = join(tempFolder(), "link.gguf");
  symlinkSync(model, link);
  expect(await cli.json("report", link)).toEqual(tuned);
  expect(cli.stored()).toHaveLength(2);

  const bytes = readFileSync(model);
  bytes[bytes.length - 100] ^= 1;
  writeFileSync(model, bytes);
  expect((await cli.json("report", model, "--no-tune")).id).not.toBe(tuned.id);
  await writeRandomModel(model, { layers: 3 });
  expect((await cli.run("report", model, "--no-tune")).status).toBe(2);
});

test("a bench gains the model's hash, computed once, while the file is the same", async (context) => {
  const [cli, model] = [llamatach(), await tinyModel()];
  const { id } = await cli.json(
    "bench",
    model,
    "--engine",
    build(context, "v0.4.0"),
    SHORT,
    "-r",
    "1",
  );
  expect((await cli.json("report", "--no-hash")).model.sha256).toBeUndefined();
  const [first, second] = [await cli.run("report", model), await cli.run("report", id)];
  expect(first.stdout).toContain(`SHA-256  ${sha256(model)}`);
  expect(first.stderr).toMatch(/^Hashing tiny\.gguf: /);
  expect(second).toEqual({ ...first, stderr: "" });

  const elsewhere = await llamatach().json("report", join(cli.home, "runs", `${id}.json`));
  expect(elsewhere.model.sha256).toBeUndefined();
  writeFileSync(model, readFileSync(model));
  const rewritten = await cli.json("report", id);
  expect(rewritten.model.sha256).toBeUndefined();
  expect(rewritten.warnings.at(-1).message).toMatch(/SHA-256 is unknown.*has changed/);
  rmSync(model);
  expect((await cli.json("report", model)).warnings.at(-1).message).toMatch(/no longer be read/);
});

test("the command in a bench's report measures the same settings again", async (context) => {
  const [cli, model] = [llamatach({ SHELL: "/bin/bash" }), await tinyModel({}, "a b$(x).gguf")];
  const flags = "--no-fa --no-mmap --ctk q8_0 -b 128 --ubatch 64 -t 1 --depth 32 -r 2".split(" ");
  const first = await cli.json("bench", model, "--engine", build(context, "v0.4.0"), SHORT, flags);
  const [, line] = /^ {2}llamatach (bench .*?)\n\n/ms.exec((await cli.run("report")).stdout);
  const again = await cli.json(split(line.replaceAll("\\\n", "")));
  expect(again.workload).toEqual(first.workload);
  expect(again.results[0].settings).toEqual(first.results[0].settings);
  expect(again.results[0].pp.samples).toHaveLength(2);
});

test("-o takes the format from the extension, and --format overrides it", async () => {
  const [cli, folder] = [withRuns([TUNE]), tempFolder()];
  for (const [name, start, ...flags] of [
    ["a.HTML", "<!doctype html>"],
    ["a.md", "### dense"],
    ["a.txt", "dense Q4_K_S"],
    ["a.json", '{\n  "format": 1'],
    ["b.json", '{\n  "dyno_version"', "--format", "dyno"],
    ["serve", "#!/bin/sh", "--emit", "script"],
  ]) {
    const { status, stdout } = await cli.run("report", "-o", join(folder, name), flags);
    expect([status, stdout]).toEqual([0, ""]);
    expect(read(join(folder, name)).slice(0, start.length)).toBe(start);
  }
});

test("the command is quoted for $SHELL, or for --shell", async () => {
  const cli = withRuns([{ ...TUNE, serverCommand: ["s", "it's"] }], { SHELL: "/usr/bin/fish" });
  expect((await cli.run("report")).stdout).toContain("  s 'it\\'s'\n");
  expect((await cli.run("report", "--shell", "PowerShell")).stdout).toContain("  s 'it''s'\n");
});

test("llama-dyno's --json prints, and writes to a path on either side of the model", async () => {
  const [cli, folder, model] = [withRuns([TUNE]), tempFolder(), TUNE.model.path];
  for (const [index, line] of [
    (path) => [model, "--json", path],
    (path) => [model, `--json=${path}`],
    (path) => ["-j", path, model, "--no-tune"],
    (path) => ["other.gguf", "--from-json", join(folder, "0.json"), "--json", path],
    (path) => ["--from-json", join(folder, "0.json"), "--json", path],
  ].entries()) {
    const path = join(folder, `${index}.json`);
    const { stdout } = await cli.run("report", line(path));
    expect([JSON.parse(stdout), JSON.parse(read(path))]).toEqual([TUNE, TUNE]);
  }
});

test("--from-json reads a report that llama-dyno wrote", async (context) => {
  const path = sample(context, "engines/dyno-report.json");
  const { results, model } = JSON.parse(read(path));
  const { stdout } = await llamatach().run("report", "model.gguf", "--from-json", path);
  expect(stdout).toContain(model.sha256);
  expect(stdout).toContain(results.median_tg_tokens_per_sec.toFixed(1));
});

test("no model, run or source is overwritten", async () => {
  const [cli, folder] = [withRuns([TUNE]), tempFolder()];
  const [model, blob] = [await tinyModel(), await tinyModel({}, "sha256-0a")];
  const stored = join(cli.home, "runs", `${TUNE.id}.json`);
  const [copy, link] = [join(folder, "copy.json"), join(folder, "link.json")];
  copyFileSync(stored, copy);
  symlinkSync(stored, link);
  for (const path of [model, blob, stored, link, copy]) {
    const before = sha256(path);
    expect((await cli.run("report", copy, "--format", "md", "-o", path)).status, path).toBe(2);
    expect(sha256(path)).toBe(before);
  }
});

test.for([
  [["--format", "pdf"], /Give one of terminal, markdown/],
  [["--shell", "csh"], /Give one of bash/],
  [["-o", "report.pdf"], /does not tell the format/],
  [["-o", "no/such/a.md"], /no folder/],
  [["last", "extra"], /one argument too many/],
  [["--json", "--format", "html"], /cannot both be printed/],
  [["--emit", "script", "--format", "html"], /cannot be used with/],
  [["nothing"], /no baseline, run or file "nothing"/],
  [["--from-json", "package.json"], /not a run that can be read/],
  [["missing.gguf"], /There is no file/],
  [["hf:owner/repo", "--no-tune"], /no run of hf:owner\/repo/],
  [[storedRun("bench").id, "--emit", "script"], /not a finished tune/],
])("report %j exits 2, and says why", async ([args, expected]) => {
  const cli = withRuns([TUNE, storedRun("bench")], { HF_HUB_OFFLINE: "1" });
  const { status, stderr } = await cli.run("report", args);
  expect(stderr.replace(/\s+/g, " ")).toMatch(expected);
  expect(status).toBe(2);
});
