import { NOT_STORED, type Warning } from "../system/events.ts";
import type { Io } from "./io.ts";

/** One run of the CLI, as a command sees it. */
export interface Invocation {
  readonly io: Io;
  /** The words after `--`, if there was one. */
  readonly command: readonly string[] | null;
  /** The exit status, if the command returns. */
  status: number;
  /** What to tell the user if the command is interrupted from now on. */
  afterInterrupt: string;
}

/** The result is printed all the same, but a script must not go on to look for it in the store. */
export function failIfUnstored(
  invocation: Invocation,
  run: { warnings: readonly Warning[] },
): void {
  if (run.warnings.some(({ id }) => id === NOT_STORED)) invocation.status = 1;
}
