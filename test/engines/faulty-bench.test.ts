import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, describe, expect, test, vi } from "vitest";
import { withTimer } from "../../src/measure/timer.ts";
import { tempFolder } from "../support/folders.ts";
import { brief, engineAt, fixture, LIMITS, measure, probe, tinyModel } from "./setup.ts";

const model = await tinyModel();

function script(body, folder = tempFolder(), name = "llama-bench") {
  const path = join(folder, name);
  writeFileSync(path, `#!/bin/sh\nulimit -c 0\n${body}\n`);
  chmodSync(path, 0o755);
  return path;
}

/** A llama-bench that does `fault` at a micro-batch of 2, and prints a row for any other. */
function benchThat(fault, folder) {
  const body = `
    case "$*" in
      --help) exec cat '${fixture("5649-bench-help.txt")}' ;;
      *"-o md") exit ;;
    esac
    while [ "$1" != -ub ]; do shift; done
    for size in $(echo "$2" | tr , ' '); do
      echo "llama_context: n_ctx = 256" >&2
      if [ "$size" = 2 ]; then ${fault}; fi
      echo '{"n_ubatch": '$size', "samples_ns": [ 1000000, 2000000 ]}'
    done`;
  return engineAt(script(body, folder));
}

const batches = (method) => [1, 2, 3].map((ubatch) => probe("prompt", { ubatch }, method(ubatch)));

afterEach(() => {
  vi.unstubAllEnvs();
});

describe.skipIf(process.platform === "win32")("a faulty llama-bench", () => {
  test.for([
    ["kill -SEGV $$", "crash", "SIGSEGV"],
    ["echo 'ggml.c:1: GGML_ASSERT(x) failed' >&2; kill -ABRT $$", "crash", "GGML_ASSERT(x)"],
    ["exit 0", "crash", "Exit status 0"],
    ["kill -ILL $$", "engine", "newer CPU"],
    ["echo 'symbol lookup error: ggml_init' >&2; exit 127", "engine", "ggml_init"],
    ["kill -KILL $$", "out-of-memory", "SIGKILL"],
    ["echo 'CUDA error: out of memory' >&2; exit 1", "out-of-memory", "CUDA error"],
  ])("`%s` fails only its own probe", async ([fault, kind, message]) => {
    const outcomes = await measure(
      await benchThat(fault),
      model,
      batches(() => ({})),
    );
    expect(outcomes.map(brief)).toEqual([2, kind, 2]);
    expect(outcomes[1].failure.message).toContain(message);
  });

  test("a hang times out, and the rest go on", async () => {
    const probes = batches((ubatch) => (ubatch === 2 ? { timeoutMs: 100 } : {}));
    const outcomes = await measure(await benchThat("sleep 600"), model, probes);
    expect(outcomes.map(brief)).toEqual([2, "timeout", 2]);
  });

  test("the cause is kept when it is logged before the previous row is read", async () => {
    const engine = await benchThat("echo 'CUDA error: out of memory' >&2; exit 1");
    const probes = [4, 1, 2].map((ubatch) => probe("prompt", { ubatch }));
    const seen = await withTimer(engine, model, async (timer) => {
      const outcomes = [];
      for await (const [, outcome] of timer.probe(probes, 512, LIMITS)) {
        outcomes.push(brief(outcome));
        await sleep(100);
      }
      return outcomes;
    });
    expect(seen).toEqual([2, 2, "out-of-memory"]);
  });

  test("a row printed after Metal ran out of memory is void", async () => {
    const fault = "echo 'error: kIOGPUCommandBufferCallbackErrorOutOfMemory' >&2; sleep 0.1";
    const outcomes = await measure(await benchThat(fault), model, [probe("prompt", { ubatch: 2 })]);
    expect(outcomes.map(brief)).toEqual(["out-of-memory"]);
  });

  test("an abort rejects, and ends the process", async () => {
    const pidFile = join(tempFolder(), "pid");
    const engine = await benchThat(`echo $$ > '${pidFile}'; exec sleep 600`);
    const abort = new AbortController();
    const limits = { ...LIMITS, signal: abort.signal };
    const measuring = measure(engine, model, [probe("prompt", { ubatch: 2 })], limits);
    const pid = () => Number(readFileSync(pidFile, "utf8"));
    await expect.poll(pid, { timeout: 60_000 }).toBeGreaterThan(0);
    abort.abort();
    await expect(measuring).rejects.toMatchObject({ name: "AbortError" });
    expect(() => process.kill(pid(), 0)).toThrow("ESRCH");
  });

  test("it runs in the C locale, without the variables that act as flags", async () => {
    vi.stubEnv("LLAMA_ARG_THREADS", "9");
    const engine = await benchThat('echo "error: $LC_ALL [$LLAMA_ARG_THREADS]" >&2; exit 1');
    const [outcome] = await measure(engine, model, [probe("prompt", { ubatch: 2 })]);
    expect(outcome.failure.message).toContain("C []");
  });

  test.for([
    ["kill -ILL $$", "engine-broken", "newer CPU"],
    ["echo 'error while loading shared libraries: libx.so' >&2; exit 127", "engine-broken", "libx"],
    ["echo 'usage: something else'", "engine-unknown", "does not answer --help"],
  ])("one that answers --help with `%s` is refused", async ([body, code, message]) => {
    await expect(engineAt(script(body))).rejects.toMatchObject({
      code,
      message: expect.stringContaining(message),
    });
  });

  test("a broken llama-server beside it is left unused", async () => {
    const folder = tempFolder();
    script("exit 127", folder, "llama-server");
    const engine = await benchThat(":", folder);
    expect([engine.facts.server, engine.serving]).toEqual([null, null]);
    expect(await engine.open(model)).not.toHaveProperty("start");
  });

  test("facts are cached until the program changes", async () => {
    const folder = tempFolder();
    const calls = join(folder, "calls");
    const body = (name) => `echo >> '${calls}'; cat '${fixture(`${name}-bench-help.txt`)}'`;
    const path = script(body("5649"), folder);
    expect((await engineAt(path)).facts.settings).not.toContain("ncmoe");
    const before = readFileSync(calls, "utf8");
    await engineAt(path);
    expect(readFileSync(calls, "utf8")).toBe(before);
    script(body("v0.4.0"), folder);
    expect((await engineAt(path)).facts.settings).toContain("ncmoe");
  });
});
