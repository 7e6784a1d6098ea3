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
