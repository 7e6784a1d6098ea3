import { makeStyle, type Style, wrap } from "../report/layout.ts";
import { type Shell, shellNamed } from "../report/shell-names.ts";

export type Output = NodeJS.WritableStream & { isTTY?: boolean; columns?: number; rows?: number };

/** All that the CLI knows of the process that it runs in. */
export interface Io {
  readonly stdin: NodeJS.ReadableStream & { isTTY?: boolean };
  stdout: Output;
  stderr: Output;
  env: Readonly<Record<string, string | undefined>>;
  /** Its reason is the name of the signal that asked for the stop. */
  signal: AbortSignal;
  printedJson?: boolean;
}

export function isTerminal(output: Output, { env }: Io): boolean {
  return output.isTTY === true && env.TERM !== "dumb";
}

export function styleFor(output: Output, io: Io): Style {
  return makeStyle(isTerminal(output, io) && !io.env.NO_COLOR);
}

/** What commands are quoted for. `undefined` leaves it to the system. */
export function shellFor({ env }: Io): Shell | undefined {
  return shellNamed(env.SHELL ?? "") ?? undefined;
}

export function printJson(io: Io, document: object): void {
  io.printedJson = true;
  io.stdout.write(`${JSON.stringify(document, null, 2)}\n`);
}

/** A remark beside the result, on stderr. */
export function printNotice(io: Io, text: string): void {
  io.stderr.write(`${wrap(text).join("\n")}\n`);
}
