/** Reaches the LM Studio that is running, and never starts one. */
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { LMStudioClient } from "@lmstudio/sdk";
import { onAbort, startTimer } from "../../system/abort.ts";
import { messageOf, WorkError } from "../../system/errors.ts";
import type { Target } from "../../system/target/target.ts";
import { jsonObject } from "../../system/text-file.ts";
import { formatDuration } from "../../system/units.ts";
import { type Failed, failure } from "../engine.ts";
import { bodyOf, send } from "../http.ts";
import { setTimeout as sleep } from "node:timers/promises";

export const ANSWER_MS = 10_000;
const MAX_CAUSE_CHARS = 400;
const OUT_OF_MEMORY =
  /out of memory|insufficient (system )?(memory|resources)|guardrail|to allocate/i;
const INCOMPATIBLE = "LM Studio's answers are not those that its SDK expects. Update LM Studio.";

/** The application writes the port of its own interface, and that of its HTTP server, in these. */
export async function findPort(target: Target, home: string): Promise<number> {
  const paths = ["http-server.json", "http-server-config.json"].map((name) =>
    join(home, ".internal", name),
  );
  for (const text of await target.readTexts(paths)) {
    const port = Number(jsonObject(text ?? "")?.port);
    if (!Number.isInteger(port) || port < 1 || port > 65_535) continue;
    const base = new URL(`http://127.0.0.1:${port}`);
    const greeting = await send(
      { base, signal: AbortSignal.timeout(ANSWER_MS) },
      "/lmstudio-greeting",
    )
      .then(bodyOf)
      .catch(() => "");
    if (jsonObject(greeting)?.lmstudio === true) return port;
  }
  throw new WorkError(
    "engine-not-running",
    "LM Studio is not running.",
    "Open it, or run `lms daemon up`. To measure the file without it, choose the engine `embedded`.",
  );
}

export class Connection {
  readonly client: LMStudioClient;
  readonly #incompatible: AbortSignal;

  private constructor(client: LMStudioClient, incompatible: AbortSignal) {
    this.client = client;
    this.#incompatible = incompatible;
  }

  static async open(port: number): Promise<Connection> {
    const sdk = await import("@lmstudio/sdk").catch(() => {
      const message = "LM Studio's SDK, which is an optional part of llamatach, is not installed.";
      throw new WorkError("engine-missing", message, "Install llamatach without --omit=optional.");
    });
    const incompatible = new AbortController();
    // The SDK only logs an answer that it cannot read, and then waits for ever.
    const warn = (...parts: unknown[]): void => {
      if (/communication warning|invalid message/i.test(parts.join(" "))) incompatible.abort();
    };
    const logger = { info() {}, debug() {}, warn, error: warn };
    try {
      const options = { baseUrl: `ws://127.0.0.1:${port}`, logger, verboseErrorMessages: false };
      return new Connection(new sdk.LMStudioClient(options), incompatible.signal);
    } catch (error) {
      throw new WorkError("engine-engine", causeIn(error), "Set LM_API_TOKEN again, or unset it.");
    }
  }

  /** `work` is told by its signal when nobody waits for it any more. Only an abort rejects. */
  async within<T>(
    timeoutMs: number,
    signal: AbortSignal | undefined,
    work: (over: AbortSignal) => Promise<T>,
  ): Promise<{ value: T } | Failed> {
    const over = new AbortController();
    const cutOff = new Promise<never>((_, reject) => over.signal.addEventListener("abort", reject));
    const timer = startTimer(timeoutMs, () => over.abort());
    const forget = onAbort([signal, this.#incompatible], () => over.abort());
    try {
      return { value: await Promise.race([cutOff, work(over.signal)]) };
    } catch (error) {
      signal?.throwIfAborted();
      if (this.#incompatible.aborted) return failure("engine", INCOMPATIBLE);
      if (over.signal.aborted)
        return failure(
          "timeout",
          `LM Studio gave no result in ${formatDuration(timeoutMs / 1000)}.`,
        );
      const cause = causeIn(error);
      return failure(OUT_OF_MEMORY.test(cause) ? "out-of-memory" : "crash", cause);
    } finally {
      clearTimeout(timer);
      forget();
    }
  }

  /** Only ever an identifier of ours. Whether it is now known to be gone. */
  unload(identifier: string): Promise<boolean> {
    const unloading = this.client.llm.unload(identifier, { deviceIdentifier: null });
    const late = sleep(ANSWER_MS, false, { ref: false });
    return Promise.race([unloading.then(() => true), late]).catch(() => false);
  }

  /** The SDK's own way waits for every call, and one that is never answered would keep us from exiting. */
  close(): void {
    const ports = Object.values(this.client) as ({
      transport?: { ws?: { terminate(): void } | null };
    } | null)[];
    for (const port of ports) port?.transport?.ws?.terminate();
  }
}

/** The SDK draws a coloured box around an error. */
export function causeIn(error: unknown): string {
  const words = stripVTControlCharacters(messageOf(error)).replace(/[\s\u2500-\u257f]+/g, " ");
  return words.trim().slice(0, MAX_CAUSE_CHARS).replace(/\.?$/, ".");
}
