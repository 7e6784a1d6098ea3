/** The time that `results` takes on 10,000 files of real size, and how it grows with their number. */
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { median } from "simple-statistics";
import type { TuneRun } from "../src/features/tune/record.ts";
import type { Summary } from "../src/measure/stats/summary.ts";
import { Targets } from "./simulator/targets.ts";
import { interleave } from "./support/pairs.ts";

const ROUNDS = 3;
const FILES = 10_000;
const GPUS = 50;
const MODELS = 200;
const BIN = fileURLToPath(new URL("../dist/cli/bin.js", import.meta.url));

/** A real quick tune, the usual file of a results repository. */
const tune = JSON.parse(
  readFileSync(new URL("../test/fixtures/runs/tune-command.json", import.meta.url), "utf8"),
) as TuneRun;

/** The same tune by another person: its own id, GPU, model and speeds. */
function variantOf(index: number): string {
  const scale = 1 + ((index * 7919) % 10_007) / 10_007;
  const scaled = (speed: Summary): Summary => ({
    ...speed,
    median: speed.median * scale,
    samples: speed.samples.map((sample) => sample * scale),
  });
  const { standard, model, engines } = tune;
  const gpu = {
    name: "CUDA0",
    description: `GPU ${index % GPUS}`,
    memoryBytes: 24e9,
    freeBytes: 23e9,
  };
  const run: TuneRun = {
    ...tune,
    id: `${tune.id}-${index}`,
    model: { ...model, name: `Model ${index % MODELS}` },
    engines: engines.map((engine) => ({ ...engine, devices: [gpu] })),
    standard: standard && { ...standard, pp: scaled(standard.pp), tg: scaled(standard.tg) },
  };
  return `${JSON.stringify(run, null, 2)}\n`;
}

const scratch = mkdtempSync(join(tmpdir(), "llamatach-results-"));

/** Each folder holds the one before it. */
function writeFiles(): Record<"half" | "whole" | "double", string> {
  const double = join(scratch, "results");
  const whole = join(double, "whole");
  const half = join(whole, "half");
  for (let index = 0; index < 2 * FILES; index++) {
    const root = index < FILES / 2 ? half : index < FILES ? whole : double;
    const folder = join(root, `gpu_${index % GPUS}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${index}.json`), variantOf(index));
  }
  return { half, whole, double };
}

async function secondsOf(folder: string, format: string, files: number): Promise<number> {
  const startMs = performance.now();
  const args = [BIN, "results", "--dir", folder, "--format", format];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { maxBuffer: Infinity });
  const seconds = (performance.now() - startMs) / 1000;
  if (status !== 0 || stderr.length > 0 || stdout.toString().split("Model ").length <= files) {
    throw new Error(`results did not show all ${files} files: ${stderr.toString()}`);
  }
  return seconds;
}

try {
  const { half, whole, double } = writeFiles();
  const formats = ["terminal", "markdown", "csv", "json", "html"];
  const arms = [
    () => secondsOf(half, "terminal", FILES / 2),
    () => secondsOf(double, "terminal", 2 * FILES),
    ...formats.map((format) => () => secondsOf(whole, format, FILES)),
  ];
  const [few = 0, many = 0, ...byFormat] = (await interleave(arms, ROUNDS)).map(median);
  const targets = new Targets();
  const twoDigits = (value: number): string => value.toFixed(2);
  targets.note("One file, KiB", (variantOf(0).length / 1024).toFixed(1));
  for (const [index, format] of formats.entries())
    targets.atMost(`10,000 files as ${format}, s`, byFormat[index] ?? Infinity, 3, twoDigits);
  targets.note("5,000 and 20,000 files, s", `${twoDigits(few)} and ${twoDigits(many)}`);
  targets.atMost("Growth of time with 4x the files", many / few, 4.4, twoDigits);
  process.exitCode = targets.missed ? 1 : 0;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
