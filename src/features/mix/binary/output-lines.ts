import { onAbort } from "../../../system/abort.ts";
import { textTail } from "../../../system/target/child.ts";
import type { Child, Exit } from "../../../system/target/target.ts";

const TAIL_CHARS = 4000;

export interface Ending extends Exit {
  /** The end of what it wrote to stderr. */
  tail: string;
}

/** Hands over each line of a program's output as it comes, and keeps none. */
export async function eachLine(
  child: Child,
  onLine: (line: string) => void,
  signal?: AbortSignal,
): Promise<Ending> {
  // Many run at once, and Node warns of more than ten listeners on one signal.
  const forget = onAbort([signal && AbortSignal.any([signal])], () => child.kill());
  child.stdin.end();
  let rest = "";
  const tail = textTail(child.stderr, TAIL_CHARS);
  const read = new Promise<void>((resolve, reject) => {
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      const lines = (rest + text).split("\n");
      rest = lines.pop() ?? "";
      try {
        for (const line of lines) onLine(line);
      } catch (error) {
        reject(error);
      }
    });
    void child.exited.then(() => resolve());
  });
  try {
    signal?.throwIfAborted();
    await read;
    signal?.throwIfAborted();
    if (rest) onLine(rest);
    return { ...(await child.exited), tail: tail() };
  } finally {
    forget();
    child.kill();
  }
}
