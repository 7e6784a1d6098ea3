// A llama-bench for other tuners to run. SIMULATOR_STATE names a JSON file that holds the clock.
import { readFileSync, writeFileSync } from "node:fs";
import { mean, standardDeviation } from "simple-statistics";
import { PHASES, SERVER_DEFAULTS, type Settings } from "../../src/engines/settings.ts";
import type { CacheType } from "../../src/model/model.ts";
import { Died, Machine, noiseOf, Process } from "./machine.ts";
import { openModel } from "./models.ts";
import type { Rig } from "./rig.ts";

export interface State {
  rig: Rig;
  seed: number;
  noise: number;
  /** The caller's own timeout, which it cannot apply to a virtual clock. */
  limitSeconds: number;
  seconds: number;
  processes: number;
}

const args = process.argv.slice(2);

function flag(...names: string[]): string | undefined {
  const index = args.findLastIndex((arg) => names.includes(arg));
  return index < 0 ? undefined : args[index + 1];
}

function settingsOf(rig: Rig): Settings {
  const threads = Number(flag("-t", "--threads") ?? rig.cpu.fastCores);
  return {
    ...SERVER_DEFAULTS,
    ngl: Number(flag("-ngl", "--n-gpu-layers") ?? 99),
    ncmoe: Number(flag("-ncmoe", "--n-cpu-moe") ?? 0),
    split: flag("-ts", "--tensor-split")?.split("/").map(Number) ?? null,
    mmap: flag("-mmp", "--mmap") !== "0",
    fa: !["0", "off"].includes(flag("-fa", "--flash-attn") ?? "auto"),
    ctk: (flag("-ctk", "--cache-type-k") ?? "f16") as CacheType,
    ctv: (flag("-ctv", "--cache-type-v") ?? "f16") as CacheType,
    batch: Number(flag("-b", "--batch-size") ?? SERVER_DEFAULTS.batch),
    ubatch: Number(flag("-ub", "--ubatch-size") ?? SERVER_DEFAULTS.ubatch),
    threads,
    threadsBatch: threads,
  };
}

async function main(): Promise<number> {
  const [path, statePath] = [flag("-m", "--model"), process.env.SIMULATOR_STATE];
  if (!path || !statePath || args.some((arg) => /^\w+,/.test(arg))) {
    console.error("The simulated llama-bench needs SIMULATOR_STATE, -m, and one value a flag.");
    return 1;
  }
  const state = JSON.parse(readFileSync(statePath, "utf8")) as State;
  const model = await openModel(path);
  const machine = new Machine(state.seed, noiseOf(state.noise), ++state.processes);
  machine.seconds = state.seconds;
  const bench = new Process(machine, { rig: state.rig, model, outputFirst: true });
  const settings = settingsOf(state.rig);
  const lengths = {
    prompt: Number(flag("-p", "--n-prompt") ?? 512),
    generation: Number(flag("-n", "--n-gen") ?? 128),
  };
  const method = {
    depth: Number(flag("-d", "--n-depth") ?? 0),
    repeats: Number(flag("-r", "--repetitions") ?? 5),
    warmUp: !args.includes("--no-warmup"),
  };
  try {
    bench.limit(state.limitSeconds * 1000);
    bench.load(settings);
    const rows = PHASES.filter((phase) => lengths[phase] > 0).map((phase) => {
      const samples = bench.benchTest(settings, { ...method, phase, tokens: lengths[phase] });
      return {
        build_commit: "simulated",
        model_type: model.summary.name,
        model_size: model.summary.sizeBytes,
        model_n_params: model.summary.parameters,
        n_prompt: phase === "prompt" ? lengths.prompt : 0,
        n_gen: phase === "generation" ? lengths.generation : 0,
        avg_ts: mean(samples),
        stddev_ts: standardDeviation(samples),
        samples_ts: samples,
      };
    });
    console.log(JSON.stringify(rows));
    return 0;
  } catch (error) {
    if (!(error instanceof Died)) throw error;
    console.error(error.failure.kind === "timeout" ? "Killed" : error.message);
    return 1;
  } finally {
    writeFileSync(statePath, JSON.stringify({ ...state, seconds: machine.seconds }));
  }
}

process.exitCode = await main();
