import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readPromptFile } from "../../src/measure/text/prompt-file.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { expectValidRun, llamatach, SHORT, tinyModel } from "./llamatach.ts";

const model = await tinyModel({ contextLimit: 32_768 });
const engine = (context) => ["--engine", build(context, "v0.4.0")];

function file(content) {
  const path = join(tempFolder(), "prompt.txt");
  writeFileSync(path, content);
  return path;
}

test("a named workload gives the lengths not given, and the context grows to hold it", async (context) => {
  const run = await llamatach().json(
    "bench",
    model,
    engine(context),
    "--workload",
    "RAG",
    "--gen-tokens",
    "8",
    "-r",
    "1",
  );
  expect(run.workload).toEqual({ promptTokens: 4096, genTokens: 8, depth: 0, ctx: 4352 });
});

test("a prompt file reads the same in every spelling, and a bad one is refused", async () => {
  const text = "Привет,\nworld\n";
  const crlf = text.replaceAll("\n", "\r\n");
  const spellings = [text, crlf, `\uFEFF${text}`, Buffer.from(`\uFEFF${crlf}`, "utf16le")];
  for (const spelling of spellings) expect(await readPromptFile(file(spelling))).toBe(text);
  await expect(readPromptFile(file(" \n"))).rejects.toThrow(/empty/);
  await expect(readPromptFile(model)).rejects.toThrow(/not valid UTF-8/);
  await expect(readPromptFile(file("a\0b"))).rejects.toThrow(/not text/);
  await expect(readPromptFile(file("a".repeat(5e6)))).rejects.toThrow(/over 4.0 MiB/);
});

test("a prompt file sets the prompt's length, is timed at depth, and is not stored", async (context) => {
  const cli = llamatach();
  const path = file("confidential words ".repeat(6));
  const run = await cli.json(
    "tune",
    model,
    engine(context),
    "--prompt-file",
    path,
    "--depth",
    "256",
    "--gen-tokens",
    "8",
  );
  expectValidRun(run);
  expect(run.ownPrompt).toBe(true);
  const counted = await cli.json(
    "run",
    model,
    engine(context),
    "-p",
    readFileSync(path, "utf8"),
    "-n",
    "1",
  );
  expect(run.workload.promptTokens).toBe(counted.promptTokens);
  expect(run.winner.firstTokenSeconds).toBeCloseTo(
    run.workload.promptTokens / run.winner.pp.median,
  );
  expect(run.model.sha256).toBe(createHash("sha256").update(readFileSync(model)).digest("hex"));
  expect(JSON.stringify(cli.stored())).not.toContain("confidential");
});

test("a dry run forecasts the tune, which then goes on from its load", async (context) => {
  const cli = llamatach();
  const flags = [model, ...engine(context), ...SHORT, "--pin", "ub=128", "--optimize", "prompt"];
  const plan = await cli.json("tune", flags, "--dry-run");
  expect(plan.kind).toBe("plan");
  expect(plan.loads).toBeGreaterThan(plan.pairs);
  expect(plan.seconds.low).toBeLessThanOrEqual(plan.seconds.expected);
  expect(cli.stored()).toMatchObject([{ status: "interrupted", trials: [{ stage: "defaults" }] }]);

  const out = join(tempFolder(), "run.json");
  expect(await cli.run("optimize", flags, "--quiet", "--no-hash", "--json-out", out)).toEqual({
    status: 0,
    stdout: "",
    stderr: "",
  });
  const run = JSON.parse(readFileSync(out, "utf8"));
  expect(run).toMatchObject({ id: plan.id, goal: { weights: { pp: 0.7 } } });
  expect(run.model.sha256).toBeUndefined();
  expect(new Set(run.trials.map(({ settings }) => settings.ubatch))).toEqual(new Set([128]));
  expect(run.serverCommand.join(" ")).toContain("-ub 128");
});

test("llama-dyno's short flags for bench work", async (context) => {
  const flags = ["-ngl", "0", "-b", "256", "-ub", "128", "-t", "1", "-r", "2"];
  const [{ settings, tg }] = (await llamatach().json("bench", model, engine(context), SHORT, flags))
    .results;
  expect(settings).toMatchObject({ ngl: 0, batch: 256, ubatch: 128, threads: 1 });
  expect(tg.samples).toHaveLength(2);
});

test("--no-repack is searched, stored, printed and pinned", async (context) => {
  const cli = llamatach();
  const others = ["t=2", "ub=256", "b=256", "fa=on", "cache=f16", "mmap=on"];
  const flags = [model, engine(context), SHORT, others.flatMap((pin) => ["--pin", pin])].flat();
  const searched = await cli.json("tune", flags, "--thorough");
  expectValidRun(searched);
  expect(searched.trials).toContainEqual(
    expect.objectContaining({
      changed: ["repack"],
      status: "ok",
      settings: expect.objectContaining({ repack: false }),
    }),
  );

  const pinned = await cli.json("tune", flags, "--pin", "repack=off");
  expect(pinned.serverCommand).toContain("--no-repack");
  expect((await cli.run("report", "last")).stdout).toMatch(/Weights repacked \(repack\) +off/);
  const [again] = (await cli.json("bench", "--from", "last", "-r", "1")).results;
  expect(again).toMatchObject({ measuredBy: "llama-server", settings: { repack: false } });
});
