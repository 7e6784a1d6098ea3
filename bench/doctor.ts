/**
 * The bandwidth probe against a native loop, the time of `doctor demo`, and the gain that it expects
 * of a scalar build against what a native one gives. Name any of: bandwidth demo gain. Needs cc.
 */
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { median } from "simple-statistics";
import { bench } from "../src/features/bench/bench.ts";
import { measureBandwidth } from "../src/hardware/bandwidth.ts";
import { detectHost } from "../src/hardware/host.ts";
import type { DoctorRun } from "../src/features/doctor/kind.ts";
import { geometricMean } from "../src/measure/stats/estimate.ts";
import { localTarget } from "../src/system/target/local.ts";
import { Targets } from "./simulator/targets.ts";
import { interleave, threeDigits } from "./support/pairs.ts";

const BIN = fileURLToPath(new URL("../dist/cli/bin.js", import.meta.url));
const LOOP = fileURLToPath(new URL("read-loop.c", import.meta.url));
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    scalar: { type: "string" },
    native: { type: "string" },
    model: { type: "string", default: "demo" },
  },
});
const targets = new Targets();
const tenth = (value: number): string => value.toFixed(1);
const run = (program: string, ...args: string[]): string =>
  execFileSync(program, args, { encoding: "utf8", stdio: ["ignore", "pipe", "ignore"] });
const doctor = (...args: string[]): DoctorRun =>
  JSON.parse(run(process.execPath, BIN, "doctor", ...args, "--json")) as DoctorRun;

async function bandwidth(): Promise<void> {
  const scratch = await localTarget.scratch();
  const loop = join(scratch.path, "read-loop");
  run("cc", "-O3", "-march=native", "-pthread", LOOP, "-o", loop);
  const hardware = await detectHost(localTarget);
  const native = async (): Promise<number> => {
    const lines = run(loop, String(hardware.cpu.usableThreads), "512").trim().split("\n");
    return Math.max(...lines.map((line) => Number(line.split(" ")[2])));
  };
  const probe = async (): Promise<number> => {
    const found = await measureBandwidth(localTarget, { hardware });
    if ("unknown" in found) throw new Error(found.unknown);
    return found.bytesPerSecond;
  };
  const [theirs = [], ours = []] = await interleave([native, probe]);
  await scratch.release();
  targets.note("Native loop, GB/s", tenth(median(theirs) / 1e9));
  targets.note("Probe, GB/s", tenth(median(ours) / 1e9));
  const ratio = geometricMean(ours) / geometricMean(theirs);
  targets.note("Probe over loop", threeDigits(ratio));
  targets.atMost("Its error", Math.abs(ratio - 1), 0.1, threeDigits);
}

async function demo(): Promise<void> {
  const startMs = performance.now();
  const { findings, roofline } = doctor("demo", "--engine", "embedded");
  targets.atMost("doctor demo, s", (performance.now() - startMs) / 1000, 60, tenth);
  targets.note("Its findings", findings.map(({ id }) => id).join() || "none");
  targets.note("Its share of the limit", threeDigits(roofline?.share ?? NaN));
}

async function gain(): Promise<void> {
  const { scalar, native, model } = values;
  if (!scalar || !native) throw new Error("Give --scalar llama.cpp 9222, and --native v0.4.0.");
  const [first] = doctor(model, "--engine", scalar).findings;
  if (first?.id !== "scalar-build" || !first.gain) throw new Error("No scalar build was found.");
  const { results } = await bench(model, {
    engines: [scalar, native],
    runs: 6,
    promptTokens: 4,
    genTokens: 48,
  });
  const [slow = NaN, fast = NaN] = results.map(({ tg }) => geometricMean(tg?.samples ?? []));
  targets.note(`Expected gain, ${first.gain.basis}`, threeDigits(first.gain.ratio));
  targets.note("Gain of the native build", threeDigits(fast / slow));
  targets.atMost("Its error", Math.abs(first.gain.ratio / (fast / slow) - 1), 0.3, threeDigits);
}

for (const part of [bandwidth, demo, gain]) {
  if (positionals.length === 0 || positionals.includes(part.name)) await part();
}
process.exitCode = targets.missed ? 1 : 0;
