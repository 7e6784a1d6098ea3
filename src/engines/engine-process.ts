import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { onAbort, startTimer } from "../system/abort.ts";
import { formatDuration, KIB, MIB } from "../system/units.ts";
import type { Child, Command, Exit, Target } from "../system/target/target.ts";
import { type Failed, failure } from "./engine.ts";
import { EngineLog } from "./engine-log.ts";
import { onLines } from "../system/lines.ts";
import { messageOf } from "../system/errors.ts";

/** A message may list the tokens of the longest prompt. */
const MAX_LINE_CHARS = { log: 64 * KIB, message: 32 * MIB } as const;

/** llama.cpp reads these variables as flags, which would change what is measured unseen. */
export function flagVariables(target: Target): string[] {
  return Object.keys(target.env).filter((name) => /^LLAMA_(ARG_|LOG_|API_KEY$)/.test(name));
}

export function engineEnv(target: Target): Record<string, string | undefined> {
  const removed = Object.fromEntries(flagVariables(target).map((name) => [name, undefined]));
  return { ...removed, LC_ALL: "C" };
}

/** Asks until a server is ready, and rejects if it has `ended` first. */
export async function untilReady(
  isReady: () => Promise<boolean>,
  ended: () => boolean,
  pollMs: number = 20,
): Promise<void> {
  while (!(await isReady())) {
    if (ended()) throw new Error("The server ended.");
    await sleep(pollMs);
  }
}

/** A running engine whose every wait ends in a value, an explained failure or an abort. */
export class EngineProcess<Message> {
  readonly log: EngineLog = new EngineLog();
  readonly #child: Child;
  readonly #inbox: Message[] = [];
  #wake: () => void = () => {};
  #exit: Exit | null = null;

  /** `decode` turns lines of stdout into messages; lines that it passes over go to the log. */
  constructor(
    target: Target,
    command: Command,
    decode: (line: string) => Message | undefined,
    onLog?: (line: string) => void,
  ) {
    const log = (line: string): void => {
      this.log.add(line);
      onLog?.(line);
    };
    this.#child = target.spawn({ ...command, env: { ...engineEnv(target), ...command.env } });
    onLines(this.#child.stderr, MAX_LINE_CHARS.log, log);
    onLines(this.#child.stdout, MAX_LINE_CHARS.message, (line) => {
      const message = decode(line);
      if (message === undefined) log(line);
      else this.#inbox.push(message);
      this.#wake();
    });
    void this.#child.exited.then((exit) => {
      this.#exit = exit;
      this.#wake();
    });
  }

  get exit(): Exit | null {
    return this.#exit;
  }

  /** After its `last` line a worker ends by itself, which on another machine is sooner. */
  send(line: string, last: boolean = false): void {
    this.#child.stdin.write(`${line}\n`);
    if (last) this.#child.stdin.end();
  }

  /** The next message on stdout. It rejects if the process ends first. */
  async receive(): Promise<Message> {
    while (this.#inbox.length === 0) {
      if (this.#exit) throw new Error("The engine ended.");
      await new Promise<void>((wake) => {
        this.#wake = wake;
      });
    }
    return this.#inbox.shift() as Message;
  }

  next(timeoutMs: number, signal?: AbortSignal): Promise<{ value: Message } | Failed> {
    return this.within(timeoutMs, signal, () => this.receive());
  }

  /** Awaits work that fails when the process dies, and kills the process if that takes too long. */
  async within<T>(
    timeoutMs: number,
    signal: AbortSignal | undefined,
    work: () => Promise<T>,
  ): Promise<{ value: T } | Failed> {
    let timedOut = false;
    const kill = (): void => this.#child.kill();
    const expire = (): void => {
      timedOut = true;
      kill();
    };
    const timer = startTimer(timeoutMs, expire);
    const forget = onAbort([signal], kill);
    try {
      const value = await work();
      // The log is another pipe, and its last lines may be one turn behind.
      await nextTurn();
      signal?.throwIfAborted();
      return this.log.invalidatingFailure() ?? { value };
    } catch (error) {
      const exit = await this.#endAfterError(error);
      signal?.throwIfAborted();
      if (!timedOut) return this.log.explain(exit);
      const waited = formatDuration(timeoutMs / 1000);
      return failure("timeout", `No result in ${waited}: it hung, or is far too slow.`);
    } finally {
      clearTimeout(timer);
      forget();
    }
  }

  async stop(): Promise<void> {
    if (this.#child.stdin.writableEnded && (await this.#ownEnd())) return;
    this.#child.kill();
    await this.#child.exited;
  }

  /** `null` if it does not end by itself within a second. */
  #ownEnd(): Promise<Exit | null> {
    const grace = new Promise<null>((done) => setTimeout(done, 1000, null).unref());
    return Promise.race([this.#child.exited, grace]);
  }

  /** The exit of a process that ended by itself, or `null` if it had to be stopped. */
  async #endAfterError(error: unknown): Promise<Exit | null> {
    const exit = await this.#ownEnd();
    if (exit) return exit;
    this.log.add(`error: ${messageOf(error)}`);
    await this.stop();
    return null;
  }
}
