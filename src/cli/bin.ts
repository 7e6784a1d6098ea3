#!/usr/bin/env node
import { systemCode } from "../core/errors.ts";
import { main } from "./main.ts";

const interruption = new AbortController();

for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(name, () => {
    // oxlint-disable-next-line unicorn/no-process-exit -- asked twice; the watchdog ends the children
    if (interruption.signal.aborted) process.exit(130);
    interruption.abort(name);
  });
}
process.stdout.on("error", (error) => {
  // A reader that has seen enough, such as `head`, is no failure.
  if (systemCode(error) === "EPIPE") return interruption.abort("SIGPIPE");
  process.stderr.write(`Cannot write the result: ${error.message}\n`);
  process.exitCode = 1;
});
process.stderr.on("error", () => {});

const { stdout, stderr, env } = process;
const status = await main(process.argv.slice(2), {
  // Opened only for a question.
  get stdin(): NodeJS.ReadStream {
    return process.stdin;
  },
  stdout,
  stderr,
  env,
  signal: interruption.signal,
});
process.exitCode ||= status;
