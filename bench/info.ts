/** The time and memory that `info` takes on a large vocabulary and on a vast file. Needs GNU time. */
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { median } from "simple-statistics";
import { Targets } from "./simulator/targets.ts";
import { benchModel } from "./support/models.ts";
import { interleave } from "./support/pairs.ts";

const ROUNDS = 20;
const BIN = fileURLToPath(new URL("../dist/cli/bin.js", import.meta.url));

async function measure(...args: string[]): Promise<{ ms: number; megabytes: number }> {
  const startMs = performance.now();
  const { status, stderr } = spawnSync("time", ["-f", "%M", process.execPath, ...args], {
    encoding: "utf8",
  });
  if (status !== 0) throw new Error(`${args.join(" ")} failed: ${stderr}`);
  const kibibytes = Number(stderr.trim().split("\n").at(-1));
  return { ms: performance.now() - startMs, megabytes: (kibibytes * 1024) / 1e6 };
}

const [wordy, vast] = [await benchModel("wordy"), await benchModel("vast")];
// Caches the engine's facts.
await measure(BIN, "info", wordy);
const [bare = [], help = [], large = [], huge = []] = await interleave(
  [
    ["-e", "0"],
    [BIN, "--help"],
    [BIN, "info", wordy],
    [BIN, "info", vast],
  ].map((args) => () => measure(...args)),
  ROUNDS,
);

const targets = new Targets();
const whole = (value: number): string => value.toFixed(0);
const middle = (runs: { ms: number }[]): number => median(runs.map(({ ms }) => ms));
targets.note("Node's start, ms", whole(middle(bare)));
targets.note("--help, ms above that", whole(middle(help) - middle(bare)));
targets.atMost("262,144 tokens, ms above that", middle(large) - middle(bare), 150, whole);
const size = `${whole(statSync(vast).size / 1e9)} GB file, peak MB`;
targets.atMost(size, Math.max(...huge.map(({ megabytes }) => megabytes)), 150, whole);
process.exitCode = targets.missed ? 1 : 0;
