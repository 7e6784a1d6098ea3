/** Requests to an engine's server. `fetch` would give up on a reply after 5 minutes. */
import { type Agent, type IncomingMessage, request as http } from "node:http";
import { request as https } from "node:https";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { formatDuration, MIB } from "../system/units.ts";
import type { RequestFailure } from "./endpoint.ts";

export interface Connection {
  /** What comes before each path. */
  base: URL;
  model?: string | undefined;
  key?: string | undefined;
  /** A request that hears nothing for this long has stalled. */
  silenceMs?: number;
  signal?: AbortSignal | undefined;
  /** None by default: llama-server hangs up after a stream, which a tunnel tells too late to keep a connection. */
  agent?: Agent | false;
}

export type Answer = Readable & Pick<IncomingMessage, "statusCode" | "headers">;

export interface SendOptions {
  /** Connects at once, and asks when this has come. */
  due?: Promise<void>;
  headers?: Record<string, string>;
}

export const MAX_ANSWER_CHARS: number = 16 * MIB;

export class RequestError extends Error {
  readonly kind: RequestFailure["kind"];

  constructor(kind: RequestFailure["kind"], message: string) {
    super(message);
    this.kind = kind;
  }
}

export function stalled(silenceMs: number): RequestError {
  return new RequestError("stalled", `No token came for ${formatDuration(silenceMs / 1000)}.`);
}

/** Redirects are not followed, so only that address is contacted. A query in `path` replaces the base's. */
export function send(
  connection: Connection,
  path: string,
  body?: object,
  { due, headers }: SendOptions = {},
): Promise<IncomingMessage> {
  const { base, key, silenceMs, signal, agent = false } = connection;
  const [route = "", query = base.search] = path.split("?");
  const url = new URL(base);
  url.pathname = base.pathname.replace(/\/$/, "") + route;
  url.search = query;
  return new Promise((resolve, reject) => {
    const asking = (url.protocol === "https:" ? https : http)(url, {
      method: body ? "POST" : "GET",
      headers: {
        ...(body && { "content-type": "application/json" }),
        ...(key && { authorization: `Bearer ${key}` }),
        ...headers,
      },
      agent,
      signal: signal && AbortSignal.any([signal]),
    });
    let response: IncomingMessage | undefined;
    asking.on("response", (answer) => resolve((response = answer))).on("error", reject);
    if (silenceMs)
      asking.setTimeout(silenceMs, () => (response ?? asking).destroy(stalled(silenceMs)));
    const ask = (): void => void asking.end(body && JSON.stringify(body));
    if (due) void due.then(ask);
    else ask();
  });
}

/** Whether the server answers that path with 200. */
export async function answers(
  connection: Connection,
  path: string,
  options?: SendOptions,
): Promise<boolean> {
  const response = await send(connection, path, undefined, options).catch(() => null);
  return response?.resume().statusCode === 200;
}

/** An answer that is not a stream, or the start of one that has no end. */
export async function bodyOf(response: Answer, withinMs: number = Infinity): Promise<string> {
  const endMs = performance.now() + withinMs;
  let body = "";
  for await (const part of response.setEncoding("utf8") as AsyncIterable<string>)
    if ((body += part).length > MAX_ANSWER_CHARS || performance.now() > endMs) break;
  return body;
}

/** The lines of a streamed answer. They end when its connection does, even if it broke off. */
export function linesOf(response: Answer): AsyncIterable<string> {
  const lines = createInterface({ input: response });
  response.once("close", () => lines.close());
  return lines;
}
