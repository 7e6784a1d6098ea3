import type { Command, Outcome, RunLimits } from "./target.ts";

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
