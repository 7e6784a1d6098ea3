import { constants } from "node:os";
import type { Readable } from "node:stream";
import { WorkError } from "../errors.ts";
import { MIB } from "../units.ts";
import { exitWithin } from "./child.ts";
import type { MemoryMeter } from "./peak-memory.ts";
import { protectedVariables } from "./command-words.ts";
import type { Command, Exit, RunLimits, Target } from "./target.ts";

/** Of each stream, the end is kept: that is where programs sum up, and where they fail. */
const KEPT_OUTPUT_BYTES: number = 16 * MIB;

export interface TimedRun extends Exit {
  seconds: number;
  peakBytes: number | null;
  stdout: Buffer;
  stderr: Buffer;
  timedOut: boolean;
}

/** Runs any program once, with nothing on its input. A failure is an outcome; an abort rejects. */
export async function timedRun(
  target: Target,
  command: Command,
  meter: MemoryMeter | null,
  { timeoutMs, signal }: RunLimits,
): Promise<TimedRun> {
  signal?.throwIfAborted();
  const prefix = meter ? [...meter.prefix, ...protectedVariables(target, command)] : [];
  const argv = [...prefix, ...command.argv];
  const startMs = performance.now();
  const child = target.spawn({ ...command, argv, startsGroups: true });
  child.stdin.end();
  const [stdout, stderr] = [byteTail(child.stdout), byteTail(child.stderr)];
  const { exit, timedOut } = await exitWithin(child, { timeoutMs, signal });
  // Our own clock would add the network's delay.
  const seconds = exit.seconds ?? (performance.now() - startMs) / 1000;
  if (exit.seconds === null) {
    const message = `The \`date\` of ${target.remote?.name} gives no nanoseconds, so no command can be timed there.`;
    throw new WorkError("target-unusable", message, "Install GNU coreutils, first on its PATH.");
  }
  const report = await meter?.read();
  const named = Object.entries(constants.signals).find(([, number]) => number === report?.signal);
  return {
    ...exit,
    signal: exit.signal ?? named?.[0] ?? null,
    seconds,
    peakBytes: report?.peakBytes ?? null,
    stdout: stdout(),
    stderr: stderr(),
    timedOut,
  };
}

function byteTail(stream: Readable): () => Buffer {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  stream.on("data", (chunk: Buffer) => {
    chunks.push(chunk);
    sizeBytes += chunk.length;
    while (sizeBytes - (chunks[0]?.length ?? 0) >= KEPT_OUTPUT_BYTES) {
      sizeBytes -= chunks.shift()?.length ?? 0;
    }
  });
  return () => Buffer.concat(chunks);
}
