import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { Timer, workloadProbes } from "../../src/measure/timer.ts";
import { tempFolder } from "../support/folders.ts";
import { prepare } from "./simulated.ts";

const LIMITS = { loadTimeoutMs: Infinity };

async function fullOffload() {
  const simulation = await prepare("dense-too-large", { noise: 0 });
  const { engines, model, workload } = simulation.problem;
  const settings = { ...engines[0].defaults(model), ngl: 99 };
  const timer = new Timer(engines[0], model);
  const probes = workloadProbes(settings, workload, 5).map((one) => ({
    ...one,
    timeoutMs: Infinity,
  }));
  return {
    ...simulation,
    settings,
    timer,
    sampled: await timer.sample(probes, workload.ctx, LIMITS),
  };
}

test("a setting can pass llama-bench and fail at the real context", async () => {
  const { sampled, timer, settings, problem } = await fullOffload();
  expect(sampled.tg).toHaveLength(5);
  const { workload } = problem;
  const launch = { settings, automatic: false, ctx: workload.ctx, marginBytes: 0 };
  const served = await timer.time({ launch, workload, timeoutMs: Infinity }, LIMITS);
  expect(served.failure.kind).toBe("out-of-memory");
});

test("the executable charges a peer what the engine charges the search", async () => {
  const { sampled, machine, world } = await fullOffload();
  const path = join(tempFolder(), "state.json");
  const state = { rig: world.rig, seed: 1, noise: 0, limitSeconds: 180, seconds: 7, processes: 0 };
  writeFileSync(path, JSON.stringify(state));
  const script = fileURLToPath(new URL("../../bench/simulator/llama-bench.ts", import.meta.url));
  const argv = ["--import", "tsx", script, "-m", world.model.summary.path];
  const { stdout } = spawnSync(process.execPath, argv, { env: { SIMULATOR_STATE: path } });
  expect(JSON.parse(stdout).map((row) => row.samples_ts)).toEqual([sampled.pp, sampled.tg]);
  expect(JSON.parse(readFileSync(path, "utf8")).seconds).toBeCloseTo(7 + machine.seconds);
});
