import type { Target } from "../../system/target/target.ts";
import { workerArgv } from "../../system/target/worker.ts";
import type { Failure, LoadReport } from "../engine.ts";
import { EngineProcess } from "../engine-process.ts";
import { type Calls, MARK, type Message } from "./protocol.ts";

const WORKER = "engines/embedded/worker.js";

interface CallOptions {
  timeoutMs: number;
  signal?: AbortSignal | undefined;
  onText?: (text: string) => void;
  /** No other call follows. */
  last?: boolean;
}

/** One worker process. After a failure it is of no more use. */
export class WorkerClient {
  readonly #process: EngineProcess<Message>;

  constructor(target: Target) {
    this.#process = new EngineProcess(target, { argv: workerArgv(target, WORKER) }, (line) =>
      line.startsWith(MARK) ? (JSON.parse(line.slice(MARK.length)) as Message) : undefined,
    );
  }

  get running(): boolean {
    return this.#process.exit === null;
  }

  async call<Op extends keyof Calls>(
    op: Op,
    request: Calls[Op]["request"],
    { timeoutMs, signal, onText, last }: CallOptions,
  ): Promise<{ value: Calls[Op]["reply"] } | { failure: Failure }> {
    this.#process.send(JSON.stringify({ op, ...request }), last);
    for (;;) {
      const message = await this.#process.next(timeoutMs, signal);
      if ("failure" in message) return message;
      if ("text" in message.value) onText?.(message.value.text);
      else {
        this.#process.log.forgetErrors();
        return { value: message.value.reply as Calls[Op]["reply"] };
      }
    }
  }

  report(): LoadReport | null {
    return this.#process.log.report();
  }

  stop(): Promise<void> {
    return this.#process.stop();
  }
}
