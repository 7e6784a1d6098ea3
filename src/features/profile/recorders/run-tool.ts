/** Running the recorders' programs. */

import { onAbort } from "../../../system/abort.ts";
import { textTail } from "../../../system/target/child.ts";
import type { Child, Exit } from "../../../system/target/target.ts";

const KEPT_CHARS = 8000;

export interface ToolResult extends Exit {
  /** The end of each. */
  stdout: string;
  stderr: string;
}

/** Gives a program no more input, and waits for its end. */
export async function finished(child: Child, signal: AbortSignal | undefined): Promise<ToolResult> {
  child.stdin.end();
  const ended = await ending(child, signal);
  signal?.throwIfAborted();
  return ended;
}

/** Never rejects. An abort kills the program. */
export async function ending(child: Child, signal: AbortSignal | undefined): Promise<ToolResult> {
  const [stdout, stderr] = [textTail(child.stdout, KEPT_CHARS), textTail(child.stderr, KEPT_CHARS)];
  const forget = onAbort([signal], () => {
    // A program of root's cannot be killed, but ours all end with their input.
    child.stdin.end();
    child.kill();
  });
  const exit = await child.exited;
  forget();
  return { ...exit, stdout: stdout(), stderr: stderr() };
}

/** What a failed tool said, on one line. */
export function errorText({ stderr, startError, code, signal }: ToolResult): string {
  const said = stderr
    .replace(/^(Error|Warning):$/gm, "")
    .replace(/\s+/g, " ")
    .trim();
  return said.slice(0, 300) || `It ended with ${startError ?? signal ?? `status ${code}`}.`;
}
