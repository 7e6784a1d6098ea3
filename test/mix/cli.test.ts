import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { terminalSections } from "../../src/report/document/terminal.ts";
import { mixAnswer } from "../../src/features/mix/report/document.ts";
import { makeStyle } from "../../src/report/layout.ts";
import { renderReport } from "../../src/features/report/render.ts";
import { readRun } from "../support/runs.ts";
import { expectValidRun, llamatach, tinyModel } from "../cli/llamatach.ts";
import { build } from "../support/needs.ts";
import { ARM, compile, DOT, MAIN, program, sum } from "./programs.ts";

const SOURCES = { "dot.c": DOT, "main.c": MAIN };
const FIXTURE = fileURLToPath(new URL("../fixtures/runs/mix.json", import.meta.url));

test("a command is sampled, looked into again, compared, and refused once it is rebuilt", async (context) => {
  await program(context, "perf");
  const cli = llamatach();
  const sampled = async (path) => {
    const { status, stdout, stderr } = await cli.run("mix", "--json", "--", path, "4096", "60000");
    expect(status, stderr).toBe(0);
    return JSON.parse(stdout);
  };
  const path = await compile(context, "gcc", SOURCES, "-O2 -g");
  const scalar = await sampled(path);
  const vector = await sampled(await compile(context, "gcc", SOURCES, "-O3 -ffast-math"));
  expectValidRun(scalar);
  expect(scalar).toMatchObject({ kind: "mix", basis: "sampled", tokensPerSecond: 12.5 });
  expect(sum(scalar.classes)).toBeCloseTo(1, 9);
  expect(scalar.vectorShare).toBeLessThan(0.05);
  expect(vector.vectorShare).toBeGreaterThan(0.8);

  const { stdout } = await cli.run("mix", scalar.id, "--function", "dot");
  expect(stdout).toMatch(/dot\.c:5 +sum \+= a\[i\] \* b\[i\];\n.*load .*movss/);
  expect(stdout.split("\n").filter((line) => line.length > 80)).toEqual([]);

  const compared = await cli.json("compare", scalar.id, vector.id);
  expect(compared).toMatchObject({
    basis: "sampled",
    rows: [{ ratio: 1, verdict: "inconclusive" }],
  });
  const fixed = await cli.json("mix", path);
  const refused = await cli.run("compare", scalar.id, fixed.id);
  expect(refused).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/sampled\s+and.*\s+static/s),
  });

  execFileSync("cp", [await compile(context, "gcc", SOURCES, "-O1"), path]);
  const stale = await cli.run("mix", scalar.profile);
  expect(stale).toMatchObject({ status: 2, stderr: expect.stringContaining("has changed") });
}, 120_000);

test("a model on the scalar build shows its generic kernel, and no AVX in it", async (context) => {
  await program(context, "perf");
  const engine = ["--engine", build(context, "9222"), "-t", "1", "--freq", "4000"];
  const run = await llamatach().json(
    "mix",
    await tinyModel(),
    engine,
    "--function",
    "ggml_vec_dot*",
  );
  expect(run.tokensPerSecond).toBeGreaterThan(0);
  expect(run.functions[0].library).toMatch(/^libggml-cpu/);
  expect(Object.keys(run.classes).filter((name) => /avx|vnni/.test(name))).toEqual([]);
}, 120_000);

test("an Arm program is emulated unasked, and Ctrl-C leaves nothing running", async (context) => {
  await program(context, "qemu-aarch64");
  const path = await compile(context, ARM, SOURCES, "-O2 -static");
  const cli = llamatach();
  const failed = await cli.run("mix", "--json", "--", path, "10", "1", "3");
  expect(failed.status).toBe(1);
  expect(JSON.parse(failed.stdout)).toMatchObject({
    basis: "emulated",
    tokensPerSecond: null,
    warnings: [{ id: "command-failed" }],
  });

  const running = () => spawnSync("pgrep", ["-f", `qemu.*${path}`]).status === 0;
  const { child, done } = cli.start("mix", "--", path, "4096", "100000000");
  await expect.poll(running, { timeout: 60_000 }).toBe(true);
  child.kill("SIGINT");
  expect((await done).status).toBe(130);
  await expect.poll(running, { timeout: 10_000 }).toBe(false);
}, 120_000);

test("perf stat's counts of Arm's events are a counted mix, and bad input exits 2", async () => {
  const cli = llamatach();
  const file = join(cli.home, "counts");
  const events = ["r1b", "r70", "r71", "r73", "r74", "r75", "r78", "r7a"];
  writeFileSync(
    file,
    events.map((name, at) => `${at ? 10 : 80},,${name},1000,100.00,,\n`).join(""),
  );
  expect(await cli.json("mix", file)).toMatchObject({ basis: "counted", vectorShare: 0.5 });
  const cases = [
    [[], "nothing to take"],
    [[file, "--function", "dot"], "does not apply"],
    [["/bin/sh", "--basis", "sampled"], "put -- before it"],
    [["--sve-bits", "100", "--", "true"], "128, 256"],
    [["last"], "No profile"],
  ];
  for (const [args, text] of cases) {
    expect(await cli.run("mix", args)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(text),
    });
  }
}, 120_000);

test("a stored mix opens, and a function's name stays text on its page", async () => {
  expectValidRun(JSON.parse(readFileSync(FIXTURE, "utf8")));
  const run = await readRun(FIXTURE);
  expect(renderReport(run, "markdown")).toContain("Basis: sampled");
  run.functions[0].name = run.loops[0].lines[0].text = "<img src=x>";
  const page = renderReport(run, "html");
  expect(page).toContain("Share of time");
  expect(page).not.toContain("<img");
});

test("the answer fits one screen, with its basis and its hottest loop", async () => {
  const run = { ...(await readRun(FIXTURE)), only: [], warnings: [] };
  const text = terminalSections(mixAnswer(run, false), makeStyle(false));
  expect(text).toMatch(/^Mix +AVX-512 512-bit 67.1%, Integer 18.2%.*^Basis +sampled/ms);
  expect(text).toMatch(/^Loop in ggml_vec_dot_f16: 86.0% of the mix, 7 of its 16 instructions$/m);
  expect(text.split("\n").length).toBeLessThanOrEqual(20);
});
