/** Runs a user's program: passes on its input and output, and stops it when asked. */
import { onAbort } from "../../../system/abort.ts";
import type { Exit } from "../../../system/target/target.ts";
import type { PausedProgram } from "./paused-program.ts";

export interface Supervision {
  /** Ends the program and the work. */
  signal?: AbortSignal | undefined;
  /** Interrupts the program as Ctrl-C would, and keeps what was recorded. So does `timeoutMs`. */
  stop?: AbortSignal | undefined;
  timeoutMs?: number | undefined;
  /** Default: none. */
  input?: NodeJS.ReadableStream | undefined;
  onOutput?: ((chunk: Buffer, stream: "stdout" | "stderr") => void) | undefined;
}

export async function supervise(
  program: PausedProgram,
  started: Promise<void>,
  { signal, stop, timeoutMs, input, onOutput }: Supervision,
): Promise<{ exit: Exit; stopped: boolean; seconds: number }> {
  const { child } = program;
  for (const name of ["stdout", "stderr"] as const)
    child[name].on("data", (chunk: Buffer) => onOutput?.(chunk, name));
  await started.catch((error: unknown) => {
    signal?.throwIfAborted();
    throw error;
  });
  const startedMs = performance.now();
  if (input) input.pipe(child.stdin);
  else child.stdin.end();

  let stopped = false;
  const limit = timeoutMs === undefined ? undefined : AbortSignal.timeout(Math.ceil(timeoutMs));
  const forget = onAbort([signal, stop, limit], () => {
    stopped = true;
    void program.end(signal?.aborted ? "KILL" : "INT");
  });
  const exit = await child.exited;
  forget();
  input?.unpipe(child.stdin).pause();
  signal?.throwIfAborted();
  return { exit, stopped, seconds: (performance.now() - startedMs) / 1000 };
}
