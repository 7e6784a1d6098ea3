/** Seeing a started program through to its end. */

import type { Readable } from "node:stream";
import { onAbort, startTimer } from "../abort.ts";
import type { Child, Exit, RunLimits } from "./target.ts";

/** Kills the program at its time limit, which is an outcome, or on an abort, which rejects. */
export async function exitWithin(
  child: Child,
  { timeoutMs, signal }: RunLimits,
): Promise<{ exit: Exit; timedOut: boolean }> {
  let timedOut = false;
  const timer = startTimer(timeoutMs, () => {
    timedOut = true;
    child.kill();
  });
  const forget = onAbort([signal], () => child.kill());
  const exit = await child.exited;
  clearTimeout(timer);
  forget();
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
