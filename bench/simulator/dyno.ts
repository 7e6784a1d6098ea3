import { execFile } from "node:child_process";
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { join as shellJoin } from "shlex";
import { MIB } from "../../src/system/units.ts";
import { SERVER_DEFAULTS, type Settings } from "../../src/engines/settings.ts";
import type { State } from "./llama-bench.ts";
import type { World } from "./memory.ts";
import { logicalCpus } from "./rig.ts";

/** llama-dyno's limit for one trial of `--quick`. */
const TRIAL_LIMIT_SECONDS = 180;
// Next: dyno bench m.gguf --ngl 99 --fa --ctk f16 --ctv f16 --batch 512 --ubatch 512 --threads 0
const WINNER = /--ngl (\d+) --(fa|no-fa) .*--batch (\d+) --ubatch (\d+) --threads (\d+)/;

export interface DynoRun {
  engineSeconds: number;
  settings: Settings;
}

/** Runs `dyno tune --quick`, showing it the simulated machine's llama-bench, GPUs and CPU count. */
export async function runDyno(
  dyno: string,
  { rig, model }: World,
  run: { seed: number; noise: number },
  scratch: string,
): Promise<DynoRun> {
  const folder = await mkdtemp(join(scratch, "dyno-"));
  const script = (name: string, body: string): Promise<void> =>
    writeFile(join(folder, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  const bench = fileURLToPath(new URL("llama-bench.ts", import.meta.url));
  const node = [process.execPath, "--import", import.meta.resolve("tsx"), bench];
  const sizes = rig.gpus.map((gpu) => gpu.memoryBytes / MIB);
  await script("llama-bench", `exec ${shellJoin(node)} "$@"`);
  // With its usual NVML, it reads the first card alone.
  await script(
    "nvidia-smi",
    `case "$1" in *=memory.total) echo ${sizes[0]};; *) echo "Simulated, ${sizes[0]}, 0";; esac`,
  );
  await writeFile(
    join(folder, "sitecustomize.py"),
    `import os, sys\nos.cpu_count = lambda: ${logicalCpus(rig.cpu)}\nsys.modules["pynvml"] = None\n`,
  );
  const statePath = join(folder, "state.json");
  const state: State = { rig, ...run, limitSeconds: TRIAL_LIMIT_SECONDS, seconds: 0, processes: 0 };
  await writeFile(statePath, JSON.stringify(state));

  // Its choice of a binary prefers any ik_llama-bench on PATH, so it gets a path of its own.
  const PATH = [folder, "/usr/bin", "/bin"].join(delimiter);
  const env = {
    ...process.env,
    PATH,
    PYTHONPATH: folder,
    SIMULATOR_STATE: statePath,
    COLUMNS: "500",
  };
  const argv = ["tune", model.summary.path, "--quick"];
  const { stdout } = await promisify(execFile)(dyno, argv, { env, cwd: folder });
  const [, ngl, fa, batch, ubatch, count] = WINNER.exec(stdout) ?? [];
  if (!ngl) throw new Error(`llama-dyno named no winner:\n${stdout.slice(-2000)}`);
  const threads = Number(count) || rig.cpu.fastCores;
  const sizing = { ngl: Number(ngl), batch: Number(batch), ubatch: Number(ubatch) };
  return {
    engineSeconds: (JSON.parse(await readFile(statePath, "utf8")) as State).seconds,
    settings: { ...SERVER_DEFAULTS, ...sizing, fa: fa === "fa", threads, threadsBatch: threads },
  };
}
