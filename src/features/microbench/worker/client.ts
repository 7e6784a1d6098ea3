import { GIB } from "../../../system/units.ts";
import { messageIn } from "../../../engines/embedded/protocol.ts";
import type { Failure } from "../../../engines/engine.ts";
import { EngineProcess } from "../../../engines/engine-process.ts";
import type { Target } from "../../../system/target/target.ts";
import { workerArgv } from "../../../system/target/worker.ts";
import type { Calls, Setup } from "./protocol.ts";

export type Answer<Op extends keyof Calls> = { value: Calls[Op]["reply"] } | { failure: Failure };

/** Where the processes run, and what ends them. */
export interface WorkerHost {
  target: Target;
  /** For one check or sample. */
  timeoutMs: number;
  signal?: AbortSignal | undefined;
}

/** glibc then keeps freed memory, so that each graph's set-up does not fault its pages in again. */
const KEEP_MEMORY = { MALLOC_MMAP_MAX_: "0", MALLOC_TRIM_THRESHOLD_: String(GIB) } as const;

/** A short limit on samples must not cut short the loading of a library, or its iq tables. */
const SET_UP_MS = 300_000;

/** A process that calls ggml. One that crashes fails its request, and another takes the next. */
export class KernelProcess {
  readonly #host: WorkerHost;
  readonly #setup: Setup | null;
  #process: EngineProcess<unknown> | null = null;

  /** Each new process opens `setup` first. */
  constructor(host: WorkerHost, setup: Setup | null) {
    this.#host = host;
    this.#setup = setup;
  }

  async call<Op extends keyof Calls>(op: Op, request: Calls[Op]["request"]): Promise<Answer<Op>> {
    if (!this.#process && this.#setup) {
      const opened = await this.#ask("open", this.#setup);
      if ("failure" in opened) return opened;
    }
    return this.#ask(op, request);
  }

  async stop(): Promise<void> {
    await this.#process?.stop();
    this.#process = null;
  }

  async #ask<Op extends keyof Calls>(op: Op, request: Calls[Op]["request"]): Promise<Answer<Op>> {
    const { target, timeoutMs, signal } = this.#host;
    const argv = workerArgv(target, "features/microbench/worker/main.js");
    const env = { NODE_OPTIONS: undefined, ...KEEP_MEMORY };
    this.#process ??= new EngineProcess(target, { argv, env }, messageIn<unknown>);
    this.#process.send(JSON.stringify({ op, ...request }));
    const limitMs = op === "check" || op === "time" ? timeoutMs : Math.max(timeoutMs, SET_UP_MS);
    const answer = await this.#process.next(limitMs, signal);
    if ("failure" in answer) await this.stop();
    return answer as Answer<Op>;
  }
}

/** Starts a process for `work`, and ends it afterwards. */
export async function withProcess<T>(
  host: WorkerHost,
  setup: Setup | null,
  work: (process: KernelProcess) => Promise<T>,
): Promise<T> {
  const process = new KernelProcess(host, setup);
  try {
    return await work(process);
  } finally {
    await process.stop();
  }
}
