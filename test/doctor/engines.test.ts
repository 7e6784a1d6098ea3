import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { doctor } from "../../src/features/doctor/doctor.ts";
import { BIN, expectValidRun, llamatach, tinyModel } from "../cli/llamatach.ts";
import { build } from "../support/needs.ts";
import { program } from "../support/programs.ts";

const fixture = (name) => fileURLToPath(new URL(`../fixtures/runs/${name}.json`, import.meta.url));
const ids = ({ findings }) => findings.map(({ id }) => id);
const model = await tinyModel({ layers: 4, embedding: 512, feedForward: 1536, vocabulary: 8000 });

test("llama.cpp 9222 is a scalar build before all else", async (context) => {
  const cli = llamatach();
  const run = await cli.json(
    "doctor",
    model,
    "--engine",
    build(context, "9222"),
    "-t",
    "1",
    "--budget",
    "10m",
  );
  expect(run.findings[0]).toMatchObject({
    id: "scalar-build",
    fix: expect.stringContaining("-DGGML_NATIVE=ON"),
  });
  expect(run.findings[0].evidence).toMatch(/of the time .* ggml_vec_dot_q4_K/);
  expect(run.skipped).toEqual([]);
  // The trial ran, whether or not a noisy machine let it prove the gain.
  expect(JSON.stringify(run.findings[0])).toMatch(/(pairs with|trial of) the embedded engine/);
  expect(run.roofline.tokensPerSecond).toBeGreaterThan(0);
  expectValidRun(cli.stored()[0]);
});

test("the embedded engine is none", async () => {
  const run = await llamatach().json("doctor", model, "--engine", "embedded", "-t", "1");
  expect(ids(run).filter((id) => id.endsWith("-build"))).toEqual([]);
  expect(run.skipped).toEqual([]);
});

test("a model that is done in a moment still gives enough samples", async () => {
  const quick = await tinyModel({ layers: 6 });
  const run = await llamatach().json("doctor", quick, "--engine", "embedded", "-t", "1");
  expect(run.skipped).toEqual([]);
});

test("with no subject it checks each engine, also one that names no features", async (context) => {
  const engines = ["9222", "v0.4.0"].flatMap((name) => ["--engine", build(context, name)]);
  const run = await llamatach().json("doctor", engines);
  expect(run.findings.filter(({ id }) => id.endsWith("-build"))).toMatchObject([
    { id: "scalar-build" },
  ]);
  expect(run.bandwidth.bytesPerSecond).toBeGreaterThan(0);
});

test("two threads on one CPU are too many, and a trial times one", async (context) => {
  const { home } = llamatach();
  const args = [
    "doctor",
    await tinyModel(),
    "--engine",
    build(context, "v0.4.0"),
    "-t",
    "2",
    "--budget",
    "5m",
    "--json",
  ];
  const { stdout, stderr } = spawnSync(
    program(context, "taskset"),
    ["-c", "0", process.execPath, BIN, ...args],
    { env: { ...process.env, LLAMATACH_HOME: home }, encoding: "utf8" },
  );
  const { findings, notes } = JSON.parse(stdout);
  expect(stderr).toContain("Trying --threads 1: pair 3");
  // The trial decides which of the two it is.
  const said = [...findings, ...notes].find(({ id }) => id === "too-many-threads");
  expect(said.evidence ?? said.text).toContain("2 threads take turns on 1 usable CPU");
});

test("layers are left on the CPU beside a real device with room", async (context) => {
  const cli = llamatach({ GGML_VK_VISIBLE_DEVICES: "0" });
  const run = await cli.json(
    "doctor",
    await tinyModel(),
    "--engine",
    build(context, "9222"),
    "--cpu-only",
    "-t",
    "1",
    "--no-trials",
  );
  expect(run.findings.find(({ id }) => id === "layers-on-cpu").fix).toMatch(/-ngl \d/);
});

test("a benchmark shows its share, which doctor reads back", async (context) => {
  const cli = llamatach();
  const lengths = ["--prompt-tokens", "2", "--gen-tokens", "4", "--runs", "1", "-t", "1"];
  const { stdout } = await cli.run(
    "bench",
    await tinyModel(),
    "--engine",
    build(context, "v0.4.0"),
    lengths,
  );
  expect(stdout).toMatch(/A token reads|memory\s+bandwidth\s+allows/);
  expect((await cli.json("doctor", "last")).roofline).toEqual(cli.stored()[0].results[0].roofline);
});

test.for(["bench", "run", "tune-command", "tune-embedded", "doctor"])(
  "a stored %s run opens",
  async (name) => {
    const { status, stdout } = await llamatach().run("doctor", fixture(name));
    expect([status, stdout]).toEqual([0, expect.stringMatching(/to fix/)]);
  },
);

test("of a stored lab run it examines the user's kernel, which no flag would mend", async () => {
  const { subject, findings, roofline } = await llamatach().json("doctor", fixture("lab"));
  const { variants } = JSON.parse(readFileSync(fixture("lab"), "utf8"));
  const speedOf = (name) => variants.find((one) => one.name === name).tokensPerSecond;
  expect([subject, roofline.tokensPerSecond]).toEqual([
    "gpt2_user with gpt2 on 1 thread",
    speedOf("gpt2_user"),
  ]);
  expect(findings).toMatchObject([
    { id: "scalar-build", fix: expect.stringMatching(/matmul_user\.c.*--watch$/s) },
  ]);
  // The same run shows what vectors gave, which a bound must allow.
  expect(findings[0].gain.ratio).toBeGreaterThan(speedOf("gpt2_avx512") / speedOf("gpt2_user"));
});

test("a mix of one function is not taken for the whole program", async () => {
  const { skipped } = await llamatach().json("doctor", fixture("mix"));
  expect(skipped).toContainEqual({ id: "instructions", reason: expect.stringMatching(/only of/) });
});

test.for([
  ["missing.gguf", {}, "model-not-found"],
  ["0123-abcd", {}, "run-not-found"],
  [process.execPath, {}, "bad-usage"],
  [{ command: [] }, {}, "bad-command"],
  [{ command: ["true"] }, { settings: { threads: 2 } }, "bad-option"],
  [null, { ctx: 512 }, "bad-option"],
  [fixture("bench"), { engines: ["embedded"] }, "bad-option"],
  [model, { depth: 1020 }, "prompt-too-long"],
  [model, { gpuBytesPerSecond: 0 }, "bad-option"],
])("bad input is refused: %#", async ([subject, options, code]) => {
  await expect(doctor(subject, options)).rejects.toMatchObject({ name: "InputError", code });
});
