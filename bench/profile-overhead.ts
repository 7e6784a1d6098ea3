/*
 * What does recording at the default rate cost in tokens a second? Two processes differ by more than
 * the target, and so do two seconds of one process. So perf is switched on and off inside one process,
 * many times a second, in ABBA order. It empties its buffers as it is switched off, and that time is
 * added in full, as though it stalled every thread.
 */
import { open } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { chunk, mean, median, sum } from "simple-statistics";
import { WorkerClient } from "../src/engines/embedded/worker-client.ts";
import { BUILT_IN, locateEngines } from "../src/engines/locate.ts";
import { SERVER_DEFAULTS } from "../src/engines/settings.ts";
import { detectHost } from "../src/hardware/host.ts";
import { automaticThreads } from "../src/hardware/threads.ts";
import { openSampler } from "../src/features/profile/recorders/choose.ts";
import { sumOf } from "../src/features/profile/data/profile.ts";
import { comparePairs } from "../src/measure/stats/comparison.ts";
import { localTarget } from "../src/system/target/local.ts";
import type { Target } from "../src/system/target/target.ts";
import { Targets } from "./simulator/targets.ts";
import { benchModel } from "./support/models.ts";
import { interleave, ratioText, threeDigits } from "./support/pairs.ts";

const TURN = { tokens: 32, repeats: 1 } as const;
const GROUP = 6;

interface Running {
  pid: number;
  /** Seconds a token, over one turn. The engine is still before and after. */
  turn(): Promise<number>;
  stop(): void;
}

const text = { type: "string" } as const;
const { values } = parseArgs({ options: { engine: text, pairs: text, freq: text } });
const [engine = BUILT_IN] = await locateEngines(localTarget, [values.engine ?? BUILT_IN]);
const pairs = Number(values.pairs ?? 480);
const path = await benchModel("dense");
const threads = automaticThreads((await detectHost(localTarget)).cpu);

async function embedded(): Promise<Running> {
  let pid = 0;
  const spawn: Target["spawn"] = (command) => {
    const child = localTarget.spawn(command);
    pid = child.pid ?? 0;
    return child;
  };
  const worker = new WorkerClient({ ...localTarget, spawn });
  const settings = { ...SERVER_DEFAULTS, fa: true, threads, threadsBatch: threads };
  const launch = { settings, automatic: false, ctx: 256, marginBytes: 0 };
  const limits = { timeoutMs: 60_000 };
  await worker.call("load", { path, launch, vocabulary: null }, limits);
  const probe = { settings, phase: "generation", depth: 0, warmUp: true, ...TURN } as const;
  const turn = async (): Promise<number> => {
    const timed = await worker.call("probe", { probe }, limits);
    if ("failure" in timed) throw new Error(timed.failure.message);
    return mean(timed.value.samples.map((speed) => 1 / speed));
  };
  return { pid, turn, stop: () => void worker.stop() };
}

/** One test for each turn. It is stopped as it prints one, and so before it times the next. */
function llamaBench(): Running {
  const tests = Array.from({ length: 2 * pairs + 2 }, () => TURN.tokens).join(",");
  const flags = ["-t", `${threads}`, "-p", "0", "-n", tests, "-r", `${TURN.repeats}`];
  const child = localTarget.spawn({ argv: [engine, "-m", path, ...flags, "-o", "jsonl"] });
  child.stderr.resume();
  const pid = child.pid ?? NaN;
  const rows = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const turn = async (): Promise<number> => {
    process.kill(pid, "SIGCONT");
    const row = await rows.next();
    process.kill(pid, "SIGSTOP");
    return (JSON.parse(String(row.value)) as { avg_ns: number }).avg_ns / 1e9 / TURN.tokens;
  };
  return { pid, turn, stop: () => child.kill() };
}

const running = engine === BUILT_IN ? await embedded() : llamaBench();
const scratch = await localTarget.scratch();
const fifos = ["orders", "answers"].map((name) => join(scratch.path, name));
await localTarget.run([{ argv: ["mkfifo", ...fifos] }], { timeoutMs: 10_000 });
const [orders, answers] = await Promise.all(fifos.map((fifo) => open(fifo, "r+")));
const order = async (word: string): Promise<void> => {
  await orders?.write(`${word}\n`);
  await answers?.read(Buffer.alloc(16), 0, 16, null);
};
// The product's own recorder, with one flag more.
const control = ["--control", `fifo:${fifos.join(",")}`];
const spawn: Target["spawn"] = ({ argv, ...rest }) =>
  localTarget.spawn({
    ...rest,
    argv: argv.flatMap((word) => (word === "-p" ? [...control, word] : word)),
  });
const frequency = values.freq === undefined ? undefined : Number(values.freq);
const sampler = await openSampler({ ...localTarget, spawn }, scratch.path, { frequency });

/** Both arms send as many orders, so that only what perf does about them differs. */
const turnBetween = (first: string, last: string) => async (): Promise<number> => {
  await order(first);
  const seconds = await running.turn();
  const startedMs = performance.now();
  await order(last);
  await order("ping");
  return seconds + (performance.now() - startedMs) / 1000 / TURN.tokens;
};
await running.turn();
await sampler.attach(running.pid);
await order("disable");
const [off = [], on = []] = await interleave(
  [turnBetween("ping", "ping"), turnBetween("enable", "disable")],
  pairs,
);
await sampler.stop();
const { profile, recorder } = await sampler.read(null);
running.stop();
await Promise.all([orders?.close(), answers?.close(), scratch.release()]);

const targets = new Targets();
// Other work on the machine makes a few turns far slower. Every recorded turn bears the same cost.
const medians = (turns: number[]): number[] => chunk(turns, GROUP).map((group) => median(group));
const cost = comparePairs(medians(off), medians(on));
const samples = sumOf(profile?.stacks ?? []).samples;
targets.note("tokens/s, unrecorded", (1 / mean(off)).toFixed(1));
targets.note("recorder", `${recorder.callGraph} at ${recorder.frequency} Hz, ${threads} threads`);
// The embedded engine's other threads live for one token, which is less than one period.
const due = sum(on) * TURN.tokens * recorder.frequency * (engine === BUILT_IN ? 1 : threads);
targets.atLeast("samples, over those due", samples / due, 0.7, threeDigits);
targets.note("recorded over unrecorded", ratioText(cost));
targets.atLeast("  lower bound", cost.low ?? NaN, 0.95, threeDigits);
process.exitCode = targets.missed ? 1 : 0;
