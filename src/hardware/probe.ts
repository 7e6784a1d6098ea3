import type { Warning } from "../system/events.ts";
import type { Outcome, Target } from "../system/target/target.ts";

/** nvidia-smi takes several seconds to wake a machine with many GPUs. */
const TIMEOUT_MS = 15_000;
const MAX_REASON_CHARS = 200;

/** What the probes of one detection share. */
export interface ProbeContext {
  target: Target;
  signal: AbortSignal | undefined;
  warnings: Warning[];
}

export interface Tool {
  name: string;
  /** Where its installer puts it, for when that is not on `PATH`. */
  usualPath?: string;
}

/** Runs a tool once for each list of arguments, side by side. Empty when it is not installed. */
export async function runTool(
  { target, signal }: ProbeContext,
  tool: Tool,
  ...calls: (readonly string[])[]
): Promise<Outcome[]> {
  const program = await locate(target, tool);
  if (program === null) return [];
  const commands = calls.map((args) => ({ argv: [program, ...args], env: { LC_ALL: "C" } }));
  return target.run(commands, { timeoutMs: TIMEOUT_MS, signal });
}

/**
 * Parses what a tool printed, and warns if it failed or `parse` gives `null`. A tool that fails on
 * one device still describes the others, so the output of a failure is parsed too.
 */
export function readOutcome<Reading>(
  context: ProbeContext,
  tool: Tool,
  outcome: Outcome | undefined,
  parse: (output: string) => Reading | null,
): Reading | null {
  if (outcome === undefined) return null;
  const reading = outcome.timedOut ? null : parse(outcome.stdout);
  if (reading === null || outcome.code !== 0) {
    const message = `${tool.name} ${describeFailure(outcome)}`;
    if (!context.warnings.some((warning) => warning.message === message)) {
      context.warnings.push({ id: "probe-failed", message });
    }
  }
  return reading;
}

export async function askTool<Reading>(
  context: ProbeContext,
  tool: Tool,
  args: readonly string[],
  parse: (output: string) => Reading | null,
): Promise<Reading | null> {
  const [outcome] = await runTool(context, tool, args);
  return readOutcome(context, tool, outcome, parse);
}

async function locate(target: Target, { name, usualPath }: Tool): Promise<string | null> {
  const [[onPath], [usual]] = await Promise.all([
    target.which(name),
    target.stat(usualPath ? [usualPath] : []).catch(() => []),
  ]);
  return onPath ?? (usual?.executable ? (usualPath ?? null) : null);
}

function describeFailure(outcome: Outcome): string {
  if (outcome.timedOut) return `gave no answer in ${TIMEOUT_MS / 1000} s and was stopped.`;
  if (outcome.startError !== null) return `could not be started (${outcome.startError}).`;
  if (outcome.signal !== null) return `crashed (${outcome.signal}).`;
  const lines = `${outcome.stderr}\n${outcome.stdout}`.split("\n").map((line) => line.trim());
  const reason =
    lines.find((line) => /error|fail|unable/i.test(line)) ?? lines.find((line) => line !== "");
  const verb = outcome.code === 0 ? "gave no usable data" : `exited with code ${outcome.code}`;
  return reason ? `${verb}: ${reason.slice(0, MAX_REASON_CHARS)}` : `${verb}.`;
}
