import type { Io } from "./io.ts";

/** One run of the CLI, as a command sees it. */
export interface Invocation {
  readonly io: Io;
  /** The exit status, if the command returns. */
  status: number;
  /** What to tell the user if the command is interrupted from now on. */
  afterInterrupt: string;
}
