import { createInterface } from "node:readline";
import type { Io } from "../../terminal/io.ts";

/** Asks on the terminal, which shows nothing of the answer. */
export async function askPassword(io: Io, question: string): Promise<string> {
  // With no output to echo to, readline only edits the line.
  const lines = createInterface({
    input: io.stdin,
    terminal: true,
    historySize: 0,
    signal: io.signal,
  });
  io.stderr.write(question);
  const answer = await new Promise<string | null>((resolve) => {
    // Ctrl-C closes it, since the terminal is raw.
    lines.once("line", resolve).once("close", () => resolve(null));
  });
  lines.close();
  io.stderr.write("\n");
  io.signal.throwIfAborted();
  return answer ?? "";
}
