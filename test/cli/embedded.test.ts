import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { need } from "../support/needs.ts";
import { expectValidRun, llamatach, SHORT, tinyModel } from "./llamatach.ts";

const model = await tinyModel({ quant: "q8_0" }, `it's a "модель", Q4_0.bin`);

test("detect finds this machine and the embedded engine, and says how to get llama.cpp", async () => {
  const { kind, hardware, engines, install } = await llamatach().json("detect");
  expect(kind).toBe("detect");
  expect(hardware.cpu.usableThreads).toBeLessThanOrEqual(availableParallelism());
  expect(engines).toMatchObject([{ id: "embedded", version: "v0.4.0" }]);
  expect(install).toContain("llamatach engine install");
});

test("info reads the quantisation from the header, and its cache grows with the context", async () => {
  const cli = llamatach();
  const small = await cli.json("info", model, "--ctx", "256");
  const large = await cli.json("info", model, "--ctx", "1k");
  expect(small.model).toMatchObject({ architecture: "llama", quant: "Q8_0", experts: 0 });
  const cache = ({ memory }) => memory.places.reduce((sum, place) => sum + place.cacheBytes, 0);
  expect(cache(large)).toBe(4 * cache(small));
});

test("bench takes each sample from a run of its own, and stores what it prints", async () => {
  const cli = llamatach();
  const flags = ["--ctk", "Q8_0", "--no-fa", "--batch", "128", "--threads", "1", "--runs", "2"];
  const run = await cli.json("bench", model, SHORT, flags);
  expectValidRun(run);
  expect(cli.stored()).toEqual([run]);
  const [{ settings, pp, tg }] = run.results;
  expect(settings).toMatchObject({ ctk: "q8_0", fa: false, batch: 128, ubatch: 128, threads: 1 });
  expect([pp.samples.length, tg.samples.length]).toEqual([2, 2]);
  expect(tg.median).toBeCloseTo((tg.samples[0] + tg.samples[1]) / 2);
  expect(tg.low).toBeLessThan(tg.high);
});

test("tune prints node-llama-cpp's options, and bench --from replays its winner", async () => {
  const cli = llamatach();
  const { status, stdout, stderr } = await cli.run("tune", model, SHORT);
  expect(status, stderr).toBe(0);
  expect(stdout).toContain("model.createContext({ contextSize: 1024");
  expect(stdout).toContain("llama-server command, whose speed was not measured");
  expect(stdout).toMatch(/^ {2}Get llama-server +llamatach engine install$/m);
  expect(stdout + stderr).not.toContain("\x1b");
  const [run] = cli.stored();
  expectValidRun(run);
  expect(run).toMatchObject({
    status: "done",
    verified: "no",
    serverCommand: expect.arrayContaining([model]),
  });
  expect(stderr.match(/^ ?\d+ {2}\S/gm)).toHaveLength(run.trials.length);

  const replay = await cli.json("bench", "--from", run.id.slice(-4), "--runs", "1");
  expect(replay.results[0].settings).toEqual(run.winner.settings);
  expect(replay.workload).toEqual(run.workload);
});

test("run writes English with the demo, and stores no text", async (context) => {
  const reason = "set LLAMATACH_TEST_HOME to a folder that may keep the demo (420 MB)";
  const home = need(context, process.env.LLAMATACH_TEST_HOME, reason);
  const { model: demo } = await llamatach({ LLAMATACH_HOME: home }).json("info", "demo");
  const cli = llamatach();
  const prompt = "Monday, Tuesday, Wednesday,";
  const { stdout } = await cli.run("run", demo.path, "-p", prompt, "-n", "4", "--temp", "0");
  expect(stdout).toMatch(/^Monday, Tuesday, Wednesday, Thursday.*\n\nPrompt +6 tokens/s);
  expectValidRun(cli.stored()[0]);
  expect(JSON.stringify(cli.stored())).not.toMatch(/Tuesday|Thursday/);
});
