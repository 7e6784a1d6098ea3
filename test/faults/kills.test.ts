import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { processesOf, signalIfAlive, temporaryFiles } from "../../bench/support/leftovers.ts";
import { KilledTune } from "../../bench/support/killed-tune.ts";
import { seededRandom } from "../../src/system/random.ts";
import { SHORT } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { build, need } from "../support/needs.ts";
import { model, PATIENT, scene, withFlags } from "./scene.ts";

const SEED = Number(process.env.LLAMATACH_FAULT_SEED ?? 1);

/** What each command measures with. */
const WORKERS = {
  bench: /llama-bench .* -r /,
  run: /llama-server .*--port/,
  profile: /perf record .* -p |-lt 100000 /,
  mix: /perf script|objdump/,
  microbench: /worker\/main/,
  lab: /build\/gpt2 /,
};

/** Waits for a worker, and then for a random moment at which there is one. None, if it ends first. */
async function randomWorker(cli, { child }, pattern, random) {
  const workers = () => {
    const found = processesOf(cli.home).filter(
      ({ pid, command }) => pid !== child.pid && pattern.test(command),
    );
    return (found.length > 0 || child.exitCode !== null) && found;
  };
  await vi.waitUntil(workers, PATIENT);
  await sleep(100 * random());
  const found = await vi.waitUntil(workers, PATIENT);
  return found[Math.floor(random() * found.length)];
}

test.for(Object.keys(WORKERS))(
  "%s outlives a killed worker, and leaves nothing when it is killed itself",
  async (name, context) => {
    const random = seededRandom(100 * SEED + Object.keys(WORKERS).indexOf(name));
    const cli = scene(context);
    const line = withFlags(await cli.lineOf(name), "--json");

    const first = cli.start(line);
    const victim = await randomWorker(cli, first, WORKERS[name], random);
    if (victim) signalIfAlive(victim.pid, "SIGKILL");
    const { status, stdout, stderr } = await first.done;
    const answer = JSON.parse(stdout);
    const stored = cli.stored().some(({ id }) => id === answer.id);
    expect(answer.kind === "error" ? status === 1 : stored, stderr).toBe(true);
    await cli.expectClean();
    const before = cli.stored();

    const second = cli.start(line);
    await randomWorker(cli, second, WORKERS[name], random);
    second.child.kill("SIGKILL");
    await second.done;
    await cli.expectClean();
    expect(cli.stored()).toEqual(expect.arrayContaining(before));
  },
);

test("a tune that is killed as it tells a speed, or at random, loses no trial", async (context) => {
  need(context, process.platform === "linux", "needs Linux");
  const random = seededRandom(SEED);
  const tune = new KilledTune(tempFolder(), [
    model,
    "--engine",
    build(context, "v0.4.0"),
    ...SHORT,
    "--pin",
    "threads=1",
  ]);
  const kills = [
    { after: "news", delayMs: 0, signal: "SIGKILL", engine: false },
    { after: "news", delayMs: 500 * random(), signal: "SIGTERM", engine: true },
    { after: "start", delayMs: 500 * random(), signal: "SIGKILL", engine: false },
    { after: "news", delayMs: 0, signal: "SIGKILL", engine: false },
  ];
  const left = [];
  for (const kill of kills) if (!tune.ended) left.push(...(await tune.live(kill)).left);
  expect(left).toEqual([]);
  expect(tune.runs).toHaveLength(1);
  expect(tune.finished.size).toBeGreaterThan(0);
  expect(tune.lostTrials).toBe(0);
});

test("a kill while a model is being written leaves no part of it", async (context) => {
  const cli = scene(context);
  const { child, done } = cli.start(["info", "demo:random"]);
  const writing = () => temporaryFiles(cli.home).length > 0 || child.exitCode !== null;
  await vi.waitUntil(writing, { ...PATIENT, interval: 2 });
  child.kill("SIGKILL");
  await done;
  await expect.poll(() => temporaryFiles(cli.home), PATIENT).toEqual([]);
});
