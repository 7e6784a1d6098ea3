#!/usr/bin/env node
import { causeOf, systemCode } from "../system/errors.ts";
import { guessFlags, printFailure } from "./failure.ts";
import type { Io } from "../terminal/io.ts";
import { main } from "./main.ts";

const interruption = new AbortController();
// Node forgets that nohup has SIGHUP ignored. What shows it is that no output goes to a terminal.
const onTerminal: boolean = process.stdout.isTTY || process.stderr.isTTY;

for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(name, () => {
    if (name === "SIGHUP" && !onTerminal) return;
    // oxlint-disable-next-line unicorn/no-process-exit -- asked twice; the watchdog ends the children
    if (interruption.signal.aborted) process.exit(130);
    interruption.abort(name);
  });
}
process.stdout.on("error", (error) => {
  // A reader that has seen enough, such as `head`, is no failure.
  if (systemCode(error) === "EPIPE") return interruption.abort("SIGPIPE");
  process.stderr.write(`Cannot write the result: ${causeOf(error)}.\n`);
  process.exitCode = 1;
});
process.stderr.on("error", () => {});

const { stdout, stderr, env } = process;
const line = process.argv.slice(2);
const io: Io = {
  // Opened only for a question.
  get stdin(): NodeJS.ReadStream {
    return process.stdin;
  },
  stdout,
  stderr,
  env,
  signal: interruption.signal,
};
// Rejections that nothing awaits come here too.
process.on("uncaughtException", (error) => {
  // oxlint-disable-next-line unicorn/no-process-exit -- nothing is safe to go on with; the watchdog ends the children
  process.exit(printFailure(error, line, guessFlags(line), { io, afterInterrupt: "" }));
});
const status = await main(line, io);
process.exitCode ||= status;
