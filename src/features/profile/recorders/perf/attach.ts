/*
 * Given both -p and a command, perf watches the process for as long as the command runs. Ours says
 * when it has begun, and ends with its input. So every version of perf starts and stops when we say, even
 * as root, where we could send it no signal.
 */
import { once } from "node:events";
import type { Privilege } from "../sudo.ts";
import { type ToolResult, ending } from "../run-tool.ts";

export interface Attachment {
  /** False if perf ended before it watched anything. */
  began: boolean;
  stop(): Promise<ToolResult>;
}

export async function attachPerf(
  privilege: Privilege,
  argv: readonly string[],
  pid: number,
  signal: AbortSignal | undefined,
): Promise<Attachment> {
  const waiter = ["/bin/sh", "-c", "echo; read -r _ || :"];
  const child = privilege.spawn([...argv, "-p", String(pid), "--", ...waiter]);
  const ended = ending(child, signal);
  const began = await Promise.race([
    once(child.stdout, "data").then(() => true),
    ended.then(() => false),
  ]);
  return {
    began,
    stop: () => {
      child.stdin.end();
      return ended;
    },
  };
}
