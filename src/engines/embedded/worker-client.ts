import type { Target } from "../../system/target/target.ts";
import { workerArgv } from "../../system/target/worker.ts";
import type { Failed, LoadReport } from "../engine.ts";
import { EngineProcess } from "../engine-process.ts";
import { type Calls, type Message, messageIn } from "./protocol.ts";

interface CallLimits {
  timeoutMs: number;
  signal?: AbortSignal | undefined;
}

interface AskOptions {
  onText?: (text: string) => void;
  /** No other call follows. */
  last?: boolean;
}

/** One worker process. After a failure it is of no more use. */
export class WorkerClient {
  readonly #process: EngineProcess<Message>;

  constructor(target: Target) {
    const argv = workerArgv(target, "engines/embedded/worker.js");
    this.#process = new EngineProcess(target, { argv }, messageIn<Message>);
  }

  get running(): boolean {
    return this.#process.exit === null;
  }

  /** It rejects if the worker ends, so it belongs inside `within`. */
  async ask<Op extends keyof Calls>(
    op: Op,
    request: Calls[Op]["request"],
    { onText, last }: AskOptions = {},
  ): Promise<Calls[Op]["reply"]> {
    this.#process.send(JSON.stringify({ op, ...request }), last);
    for (;;) {
      const message = await this.#process.receive();
      if (!("text" in message)) return message.reply as Calls[Op]["reply"];
      onText?.(message.text);
    }
  }

  async within<T>(
    { timeoutMs, signal }: CallLimits,
    work: () => Promise<T>,
  ): Promise<{ value: T } | Failed> {
    const result = await this.#process.within(timeoutMs, signal, work);
    if ("value" in result) this.#process.log.forgetErrors();
    return result;
  }

  call<Op extends keyof Calls>(
    op: Op,
    request: Calls[Op]["request"],
    options: CallLimits & AskOptions,
  ): Promise<{ value: Calls[Op]["reply"] } | Failed> {
    return this.within(options, () => this.ask(op, request, options));
  }

  report(): LoadReport | null {
    return this.#process.log.report();
  }

  stop(): Promise<void> {
    return this.#process.stop();
  }
}
