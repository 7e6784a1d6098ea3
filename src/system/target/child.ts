/** Waiting for started programs, and reading their output. */

import type { Readable } from "node:stream";
import { onAbort, startTimer } from "../abort.ts";
import type { Child, Command, Exit, Outcome, RunLimits } from "./target.ts";

/** Kills the program at its time limit, which is an outcome, or on an abort, which rejects. */
export async function exitWithin<Result = Exit>(
  child: Pick<Child, "kill"> & { exited: Promise<Result> },
  { timeoutMs, signal }: RunLimits,
): Promise<{ exit: Result; timedOut: boolean }> {
  let timedOut = false;
  const timer = startTimer(timeoutMs, () => {
    timedOut = true;
    child.kill();
  });
  const forget = onAbort([signal], () => child.kill());
  const exit = await child.exited.finally(() => {
    clearTimeout(timer);
    forget();
  });
  signal?.throwIfAborted();
  return { exit, timedOut };
}

/** Reads a stream as UTF-8, and gives the end of what has come so far. */
export function textTail(stream: Readable, keptChars: number): () => string {
  let text = "";
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    text = (text + chunk).slice(-keptChars);
  });
  return () => text;
}

/** Each command listens to a signal of its own, since Node warns of over ten listeners on one. */
export function sideBySide(
  commands: readonly Command[],
  { timeoutMs, signal }: RunLimits,
  run: (command: Command, limits: RunLimits) => Promise<Outcome>,
): Promise<Outcome[]> {
  return Promise.all(
    commands.map((command) =>
      run(command, { timeoutMs, signal: signal && AbortSignal.any([signal]) }),
    ),
  );
}
