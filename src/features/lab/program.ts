/** Runs a built variant, and tells what went wrong with it. */
import * as v from "valibot";
import { InputError } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import { formatDuration } from "../../system/units.ts";
import type { Command, Exit, Target } from "../../system/target/target.ts";
import { timedRun } from "../../system/target/timed-run.ts";
import type { Variant } from "./build/build.ts";
import type { Fault } from "./kind.ts";
import type { Weights } from "./weights/weights.ts";

const BAD_INPUT_STATUS = 2;
const SIGNALS: Readonly<Record<string, string>> = {
  SIGSEGV: "a bad address or a misaligned vector",
  SIGBUS: "a bad address or a misaligned vector",
  SIGILL: "an instruction that this CPU lacks, or a trap",
  SIGFPE: "an integer division by zero",
  SIGABRT: "an abort or a failed assertion",
};

/** What all the runs of one command share. */
export interface RunContext extends Observed {
  target: Target;
  weights: Weights;
  threads: number;
  /** The words before a binary: none, or an emulator's. */
  emulator: readonly string[];
  /** The length of the emulator's SVE vectors. */
  sveBits: number | undefined;
  /** Replaces each limit on a run. */
  timeoutMs: number | undefined;
}

export type Faulty = { fault: Fault };

const generation = v.object({
  prompt: v.array(v.number()),
  tokens: v.array(v.number()),
  tokensPerSecond: v.pipe(v.number(), v.finite(), v.gtValue(0)),
  bytesPerToken: v.number(),
});
export type Generation = v.InferOutput<typeof generation>;

/** Without the emulator. */
export function modelCommand(
  context: RunContext,
  { path }: Variant,
  args: readonly string[],
): Command {
  const shared = ["--model", context.weights.path, "--matmul-threads", String(context.threads)];
  return { argv: [path, ...shared, ...args] };
}

/** Writes `tokens` tokens, always the likeliest. */
export function greedy(tokens: number): string[] {
  return ["-n", String(tokens), "--temperature", "0", "--json"];
}

export async function generate(
  context: RunContext,
  variant: Variant,
  args: readonly string[],
  limitMs: number,
): Promise<Generation | Faulty> {
  return reportOf(
    context,
    modelCommand(context, variant, args),
    generation,
    limitMs,
    "on the model",
  );
}

/** The JSON line that a run ends with, or why there is none. */
export async function reportOf<Report>(
  context: RunContext,
  { argv }: Command,
  schema: v.GenericSchema<unknown, Report>,
  limitMs: number,
  where: string,
): Promise<Report | Faulty> {
  const { target, emulator, signal, timeoutMs = limitMs } = context;
  const run = await timedRun(target, { argv: [...emulator, ...argv] }, null, { timeoutMs, signal });
  // A kernel that is being debugged prints too.
  const line = /.*(\{"kernel":[^\n]*)/s.exec(run.stdout.toString())?.[1];
  const report = v.safeParse(v.pipe(v.string(), v.parseJson(), schema), line);
  if (report.success && !run.timedOut) return report.output;
  return { fault: faultOf(context, { ...run, stderr: run.stderr.toString() }, timeoutMs, where) };
}

/** Throws if the cause is the input, and so no fault of the kernel's. */
export function faultOf(
  { weights }: RunContext,
  { code, signal, startError, timedOut, stderr }: Exit & { timedOut: boolean; stderr: string },
  timeoutMs: number,
  where: string,
): Fault {
  if (timedOut) {
    const message = `It was still running ${where} after ${formatDuration(timeoutMs / 1000)}, and was stopped.`;
    return { kind: "endless-loop", message };
  }
  const said = /^error: (.*)$/m.exec(stderr)?.[1];
  if (said && code === BAD_INPUT_STATUS) throw inputError(said, weights);
  if (said?.startsWith("The logits are not finite")) {
    return { kind: "wrong", message: `It gives logits that are not finite ${where}.` };
  }
  if (said) return { kind: "crash", message: said };
  if (startError) return { kind: "crash", message: `It did not start (${startError}).` };
  const cause = SIGNALS[signal ?? ""];
  const end = signal
    ? `It died of ${signal} ${where}${cause ? `: ${cause}` : ""}.`
    : `It ended the program ${where}, with status ${code}.`;
  const last = stderr.trim().split("\n").at(-1)?.slice(0, 300);
  return { kind: "crash", message: last ? `${end} Its last output: ${last}` : end };
}

/** The program gives the cause, and then the fix. */
function inputError(said: string, { path, cached }: Weights): InputError {
  const [, message = said, own = ""] = /^(.*\.) ([A-Z].*)$/s.exec(said) ?? [];
  if (message.startsWith("The prompt")) return new InputError("prompt-too-long", message, own);
  const fix = cached
    ? `Remove ${path}, and llamatach makes it again.`
    : "Give --model a model's name, or a weights file that the lab made.";
  return new InputError("lab-bad-weights", message, fix);
}
