import { type ChildProcess, spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { PassThrough, type Readable } from "node:stream";
import { messageOf, systemCode } from "../errors.ts";
import { exitWithin } from "./child.ts";
import type { Child, Command, Exit, Outcome, RunLimits } from "./target.ts";
import { forgetGroup, startWatched } from "./watchdog.ts";
import { statFields } from "./proc.ts";

/** Output kept of a short command; a probe that prints more is broken. */
const MAX_OUTPUT_CHARS = 4_000_000;
/** How long to wait for pipes that an escaped grandchild still holds open. */
const DRAIN_MS = 1000;
const WINDOWS: boolean = process.platform === "win32";

export function spawnLocal(command: Command): Child {
  try {
    return start(command);
  } catch (error) {
    // Some causes, such as a file that is no program, are thrown where most are emitted.
    return neverStarted(systemCode(error) ?? messageOf(error));
  }
}

function start(command: Command): Child {
  const [program = "", ...args] = command.argv;
  const child = startWatched((mark) =>
    spawn(program, args, {
      cwd: command.cwd,
      env: { ...process.env, ...command.env, ...mark },
      detached: !WINDOWS,
      windowsHide: true,
    }),
  );
  const pid = child.pid ?? null;
  // A child that dies early closes its input; its exit status says why.
  child.stdin.on("error", () => {});

  let ended = false;
  const kill = (): void => {
    if (pid === null || ended) return;
    if (WINDOWS) killTree(child);
    else killGroup(pid);
  };
  const exited = new Promise<Exit>((resolve) => {
    child.once("error", (error) => {
      resolve({ code: null, signal: null, startError: systemCode(error) ?? error.message });
    });
    child.once("exit", () => {
      if (!WINDOWS) kill();
      ended = true;
      // Later, so that the search is no part of the program's time.
      if (pid !== null && command.startsGroups) setImmediate(killSession, pid);
      if (pid !== null) forgetGroup(pid);
      const timer = setTimeout(() => {
        child.stdout.destroy();
        child.stderr.destroy();
      }, DRAIN_MS);
      child.once("close", () => clearTimeout(timer));
    });
    child.once("close", (code, signal) => resolve({ code, signal, startError: null }));
  });
  return { pid, stdin: child.stdin, stdout: child.stdout, stderr: child.stderr, exited, kill };
}

/** Where taskkill is off PATH or fails, the child at least must end, or its owner waits for ever. */
function killTree(child: ChildProcess): void {
  const alone = (): void => void child.kill("SIGKILL");
  const args = ["/pid", String(child.pid), "/t", "/f"];
  spawn("taskkill", args, { stdio: "ignore", windowsHide: true })
    .on("error", alone)
    .on("exit", alone);
}

function killGroup(pid: number): void {
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // The group is already empty.
  }
}

/** A child leads a session, which holds even the groups that its own children start. */
function killSession(leader: number): void {
  if (process.platform !== "linux") return;
  for (const name of tryReading(() => readdirSync("/proc")) ?? []) {
    const stat = /^\d+$/.test(name) && tryReading(() => readFileSync(`/proc/${name}/stat`, "utf8"));
    const [, , group, session] = stat ? statFields(stat) : [];
    if (Number(session) === leader && Number(group) > 1) killGroup(Number(group));
  }
}

function tryReading<T>(read: () => T): T | null {
  try {
    return read();
  } catch {
    // The process has ended meanwhile.
    return null;
  }
}

export function neverStarted(startError: string): Child {
  return {
    pid: null,
    stdin: new PassThrough(),
    stdout: new PassThrough().end(),
    stderr: new PassThrough().end(),
    exited: Promise.resolve({ code: null, signal: null, startError }),
    kill: () => {},
  };
}

export async function runLocal(command: Command, limits: RunLimits): Promise<Outcome> {
  limits.signal?.throwIfAborted();
  const child = spawnLocal(command);
  child.stdin.end();
  const stdout = collect(child.stdout);
  const stderr = collect(child.stderr);
  const { exit, timedOut } = await exitWithin(child, limits);
  return { ...exit, stdout: stdout(), stderr: stderr(), timedOut };
}

function collect(stream: Readable): () => string {
  let text = "";
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    if (text.length < MAX_OUTPUT_CHARS) text += chunk;
  });
  return () => text;
}
