/** A user's program, which runs in our terminal. */
import type { Supervision } from "./recorders/supervise.ts";
import type { Io, Output } from "../../terminal/io.ts";
import type { Progress } from "../../terminal/progress.ts";

/** Ctrl-C is how a server's profile is ended, so it stops only the program. */
export function interruptible(interruption: AbortSignal): Pick<Supervision, "signal" | "stop"> {
  const [work, program] = [new AbortController(), new AbortController()];
  const pass = (): void =>
    (interruption.reason === "SIGINT" ? program : work).abort(interruption.reason);
  interruption.addEventListener("abort", pass);
  if (interruption.aborted) pass();
  return { signal: work.signal, stop: program.signal };
}

/** Hands on the program's own output, and leaves a blank line after it. */
export function passOutput(
  stdout: Output,
  io: Io,
  progress: Progress,
): { write: NonNullable<Supervision["onOutput"]>; end: () => void } {
  const lastBytes = new Map<Output, number | undefined>();
  return {
    write: (chunk, stream) => {
      progress.close();
      const output = stream === "stdout" ? stdout : io.stderr;
      output.write(chunk);
      lastBytes.set(output, chunk.at(-1));
    },
    end: () => {
      for (const [output, byte] of lastBytes) if (byte !== 0x0a) output.write("\n");
      if (lastBytes.size > 0) io.stderr.write("\n");
      lastBytes.clear();
    },
  };
}
