import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compare, findRecord, redact, renderReport, submit } from "../../src/index.ts";
import { summarise } from "../../src/measure/stats/summary.ts";
import { llamatach } from "../cli/llamatach.ts";
import { storedRun } from "../runs/stored.ts";
import { tempFolder } from "../support/folders.ts";

process.env.LLAMATACH_HOME = tempFolder();

function file(content) {
  const path = join(tempFolder(), "run.json");
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  return path;
}

function changed(name, change) {
  const run = structuredClone(storedRun(name));
  change(run);
  return run;
}

test("two tunes that stopped generating at different tokens are compared like with like", async () => {
  const tune = (genTokens, speed) =>
    changed("tune-command", ({ winner }) => {
      winner.timed.genTokens = genTokens;
      winner.tg = summarise(
        [0.99, 1, 1.01, 1, 1].map((share) => share * speed),
        true,
      );
    });
  const { rows, gate, differences, warnings } = await compare(
    file(tune(128, 20)),
    file(tune(64, 10)),
    {
      failOnRegression: true,
    },
  );
  expect(rows).toMatchObject([
    { name: "pp512", ratio: 1 },
    { name: "tg128", ratio: expect.closeTo(0.5, 6), verdict: "slower" },
  ]);
  expect([gate.passed, differences]).toEqual([false, []]);
  expect(warnings.filter(({ id }) => id === "trimmed-generation")).toMatchObject([
    { message: expect.stringContaining("first 64 of 128") },
  ]);
});

test("a gate does not pass over a failed engine, nor over a missing figure", async () => {
  const base = file(changed("bench", ({ results }) => results.pop()));
  const rules = { thresholdPercent: 500 };
  const gate = async (run, more) => (await compare(base, file(run), { ...rules, ...more })).gate;
  const failure = { kind: "crash", message: "SIGSEGV", device: null, buffer: null };
  const crashed = changed("bench", ({ results }) =>
    Object.assign(results[1], { pp: null, tg: null, failure }),
  );
  const shorter = changed("bench", ({ workload }) => (workload.genTokens = 64));
  const lax = { failOnRegression: true };
  expect(await gate(storedRun("bench"), { strict: true })).toMatchObject({ passed: true });
  expect(await gate(crashed, lax)).toMatchObject({ passed: false, failure: "part-failed" });
  expect(await gate(shorter, lax)).toMatchObject({ passed: false, failure: null });
  expect(await gate(shorter, { strict: true })).toMatchObject({ passed: false, failure: "strict" });
});

test("a run equals its own export for llama-dyno, which keeps every setting", async () => {
  const run = changed("bench", ({ results, model }) => {
    results.pop();
    model.name = "A name from the header";
    Object.assign(results[0].settings, { ncmoe: 20, mmap: false, threadsBatch: 1 });
  });
  const exported = file(renderReport(run, "dyno"));
  const { rows, differences } = await compare(file(run), exported);
  expect(rows.map(({ ratio }) => ratio)).toEqual([1, 1]);
  expect(differences).toEqual([]);
  expect((await findRecord(exported)).measurements[0].settings).toEqual(run.results[0].settings);
});

test("submit refuses a text run, and another workload for llama-dyno", async () => {
  const short = file(changed("bench", ({ workload }) => (workload.genTokens = 8)));
  await expect(submit(file(storedRun("run")))).rejects.toThrow(/no benchmark/);
  await expect(submit(short, { layout: "dyno" })).rejects.toThrow(/not of pp512 and tg128/);
  expect((await submit(short)).content).toContain('"genTokens": 8');
});

test("hosts with a port and secret variables leave a shared command, and a source line stays", () => {
  const argv = [
    "env",
    "DB_PASS=hunter2",
    "HF_AUTH=zzz",
    "client",
    "--server",
    "gpu-box-7:8080",
    "box.corp.example.com:8000/v1",
    "ggml.cpp:120",
  ];
  expect(redact({ argv }, { keepValues: true }).argv.join(" ")).toBe(
    "env DB_PASS=<hidden> HF_AUTH=<hidden> client --server HOST1:8080 HOST2:8000/v1 ggml.cpp:120",
  );
});

test("a posted table hides addresses, an empty folder fails the check, and settings are never overwritten", async () => {
  const cli = llamatach();
  const dir = join(file(changed("bench", ({ model }) => (model.name = "on 192.168.1.7"))), "..");
  expect((await cli.run("results", "--dir", dir)).stdout).toContain("192.168.1.7");
  for (const format of ["markdown", "csv", "html"])
    expect((await cli.run("results", "--dir", dir, "--format", format)).stdout).toContain(
      "on HOST1",
    );
  expect((await cli.run("results", "--check", "--dir", tempFolder())).status).toBe(2);
  await cli.run("config", "repo", "a/b");
  expect(
    await cli.run("report", join(dir, "run.json"), "-o", join(cli.home, "settings.json")),
  ).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("settings"),
  });
});
