/** What macOS and Windows do differently, on stand-ins that do the same. */
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { BenchRunner } from "../../src/engines/llama/bench-runner.ts";
import { inspectBuild } from "../../src/engines/llama/build.ts";
import { locateEngines } from "../../src/engines/locate.ts";
import { locateLibraries } from "../../src/features/microbench/libraries/locate.ts";
import { neverStarted } from "../../src/system/target/local-process.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { findOnPath } from "../../src/system/target/search-path.ts";
import { timedRun } from "../../src/system/target/timed-run.ts";
import { tempFolder } from "../support/folders.ts";
import { benchDialect, LIMITS, probe } from "./setup.ts";

const mac = { ...localTarget, platform: "darwin" };

function file(path, text = "") {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode: 0o755 });
  return path;
}

test("a command keeps DYLD_LIBRARY_PATH behind macOS's time, which drops it", async () => {
  const meter = { prefix: ["env", "-u", "DYLD_LIBRARY_PATH"], read: async () => null };
  const command = { argv: ["printenv", "DYLD_LIBRARY_PATH"], env: { DYLD_LIBRARY_PATH: "/new" } };
  const { stdout } = await timedRun(mac, command, meter, { timeoutMs: 60_000 });
  expect(stdout.toString()).toBe("/new\n");
});

test("a build that Gatekeeper kills is not said to be out of memory", async () => {
  const path = file(join(tempFolder(), "llama-bench"), "#!/bin/sh\nkill -KILL $$\n");
  await expect(inspectBuild(mac, path, [], async () => null)).rejects.toMatchObject({
    code: "engine-broken",
    fix: expect.stringContaining("xattr -dr com.apple.quarantine"),
  });
});

test("Homebrew's llama.cpp has its kernels in the package ggml", async () => {
  const prefix = tempFolder();
  const bench = file(join(prefix, "Cellar/llama.cpp/9000/bin/llama-bench"));
  file(join(prefix, "Cellar/ggml/0.21.0/lib/libggml-base.0.21.0.dylib"));
  file(join(prefix, "Cellar/ggml/0.21.0/libexec/libggml-cpu-apple_m2_m3.so"));
  mkdirSync(join(prefix, "opt"));
  symlinkSync("../Cellar/ggml/0.21.0", join(prefix, "opt/ggml"));
  expect((await locateLibraries(mac, bench)).variants).toMatchObject([{ name: "apple_m2_m3" }]);
});

test("on Windows llama-bench is given only ASCII, which is all that it can open", async () => {
  const started = [];
  const spawn = (command) => (started.push(command), neverStarted("ENOENT"));
  const build = { facts: { id: "llama-bench" }, bench: benchDialect("9222"), rpc: [] };
  for (const path of ["/Users/José/m.gguf", "/m/модель.gguf"]) {
    const model = { summary: { path }, shards: [{ path }] };
    const runner = new BenchRunner({ ...localTarget, platform: "win32", spawn }, build, model);
    await runner.allocate(probe("prompt"), 64, LIMITS).finally(() => runner.release());
  }
  expect(started.map(({ argv }) => argv[2])).toEqual(["m.gguf", "model-______.gguf"]);
  expect(started[0].cwd).toBe("/Users/José");
});

test("on Windows an engine is found with its .exe or without", async () => {
  const bench = file(join(tempFolder(), "llama-bench.exe"));
  const windows = { ...localTarget, platform: "win32", env: { PATH: `"${dirname(bench)}"` } };
  windows.which = (name) => findOnPath(windows, name);
  for (const spec of ["llama-bench", "llama-bench.exe", bench.slice(0, -4), dirname(bench)])
    expect(await locateEngines(windows, [spec])).toEqual([bench]);
});
