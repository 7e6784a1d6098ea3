/** Checks that an address is a server that will answer, and learns which model to ask it for. */
import type { ChatRequest, ChatTrace } from "../../engines/endpoint.ts";
import { bodyOf, type Connection, send } from "../../engines/http.ts";
import { streamChat } from "../../engines/openai/chat-stream.ts";
import { badOption } from "../../system/checks.ts";
import { InputError, messageOf, systemCode, WorkError } from "../../system/errors.ts";
import { jsonObject } from "../../system/text-file.ts";
import { someOf } from "../../system/wording.ts";

/** Each list has one entry for all servers, or one for each. */
export interface UrlOptions {
  modelNames?: readonly string[] | undefined;
  /** The variables that hold the keys. Default: `LLAMATACH_API_KEY`, if there is one server. */
  keyVariables?: readonly string[] | undefined;
  /** A request that gets no token for this long has stalled. Default: 300. */
  timeoutSeconds?: number | undefined;
  signal?: AbortSignal | undefined;
}

export interface UrlServer {
  /** Without any query, which may hold a key. */
  url: string;
  model: string;
  chat: (request: ChatRequest) => Promise<ChatTrace>;
}

const SILENCE_SECONDS = 300;
const MOST_URLS = 26;
const OWN_KEY = "LLAMATACH_API_KEY";
const KEY_FIX = "Put its key in a variable, and name that with --key-env.";
/** By the words of a failure; the first that matches. */
const FIXES: readonly [RegExp, string][] = [
  [/^HTTP 40[13]/, KEY_FIX],
  [/^HTTP 3/, "No redirect is followed, so give the address that it redirects to."],
  [/^HTTP (429|503)/, "Wait until it is ready and idle, or raise its limit on requests."],
  [/ignore_eos/, "It cannot be held to a length, so give --workload chat, or a file of requests."],
  [/past its max_tokens/, "Only a server that keeps to max_tokens can be measured."],
  [/^No token came/, "If it is still loading the model, raise --timeout."],
  [/not a stream/, "Turn on streaming, in the server and in any proxy before it."],
];

export async function openUrls(
  urls: readonly string[],
  options: UrlOptions,
  ignoreEnd: boolean,
): Promise<UrlServer[]> {
  const { modelNames = [], keyVariables = [], timeoutSeconds = SILENCE_SECONDS, signal } = options;
  if (urls.length === 0 || urls.length > MOST_URLS)
    throw badOption("--url", urls.length, `given 1 to ${MOST_URLS} times`);
  const pick = (flag: string, values: readonly string[], index: number): string | undefined => {
    if (values.length < 2 || values.length === urls.length) return values[index] ?? values[0];
    throw new InputError(
      "bad-option",
      `${flag} is given ${values.length} times, for ${urls.length} servers.`,
      "Give it once, or once for each --url.",
    );
  };
  const connections = urls.map((url, index): Connection => {
    const variable = pick("--key-env", keyVariables, index);
    // The name is not quoted, since it may be the key itself.
    if (variable && !(Object.hasOwn(process.env, variable) && process.env[variable]?.trim()))
      throw new InputError(
        "bad-option",
        "--key-env names a variable that is not set.",
        "Give the variable's name, not the key, and export it.",
      );
    // One server's key must not reach another unasked.
    const key = process.env[variable ?? (urls.length === 1 ? OWN_KEY : "")]?.trim();
    if (key && /[^ -~]/.test(key)) {
      const message = "The key holds a line break, or a character that is not ASCII.";
      throw new InputError("bad-option", message, "Copy it into its variable again.");
    }
    return {
      base: baseOf(url),
      key,
      model: pick("--model-name", modelNames, index),
      silenceMs: 1000 * timeoutSeconds,
      signal,
    };
  });
  const servers: UrlServer[] = [];
  for (const connection of connections) servers.push(await openUrl(connection, ignoreEnd));
  return servers;
}

function baseOf(given: string): URL {
  const text = /^\w+:\/\//.test(given.trim()) ? given.trim() : `http://${given.trim()}`;
  const url = URL.canParse(text) ? new URL(text) : null;
  if (url ? url.username || url.password : text.includes("@"))
    throw new InputError("bad-option", "--url holds a name or a password.", KEY_FIX);
  if (!url || !/^https?:$/.test(url.protocol))
    throw badOption(
      "--url",
      given.replace(/\?.*/s, ""),
      "an address, such as http://127.0.0.1:8080",
    );
  const path = url.pathname.replace(/(\/(chat\/completions|completions|models))?\/*$/, "");
  url.pathname =
    /\/v\d\w*(\/|$)/.test(path) || url.pathname.includes("/chat/completions") ? path : `${path}/v1`;
  return url;
}

async function openUrl(given: Connection, ignoreEnd: boolean): Promise<UrlServer> {
  const url = given.base.origin + given.base.pathname;
  const connection = { ...given, model: given.model ?? (await onlyModel(given, url)) };
  const chat: UrlServer["chat"] = (request) => streamChat(connection, request);
  // It may have to load the model first, which is not timed.
  const { failure } = await chat({
    messages: [{ role: "user", content: "Hello." }],
    maxTokens: 4,
    ignoreEnd,
    sampling: {},
  });
  if (!failure) return { url, model: connection.model, chat };
  throw new WorkError(
    "server-fails",
    `${url} failed a first, short request (${failure.kind}). ${failure.message}`,
    fixFor(failure.message),
  );
}

function fixFor(failure: string): string {
  const usual = "Check that it is running, and that it serves OpenAI's /v1/chat/completions.";
  return FIXES.find(([pattern]) => pattern.test(failure))?.[1] ?? usual;
}

async function onlyModel(connection: Connection, url: string): Promise<string> {
  const [status, answer] = await send(connection, "/models")
    .then(
      async (response) =>
        [response.statusCode, await bodyOf(response, connection.silenceMs)] as const,
    )
    .catch((error: unknown) => {
      connection.signal?.throwIfAborted();
      const message = `${url} does not answer (${systemCode(error) ?? messageOf(error)}).`;
      throw new WorkError(
        "server-fails",
        message,
        "Start the server, or check the address and the port.",
      );
    });
  const refusal = `HTTP ${status}`;
  if (FIXES.some(([pattern]) => pattern.test(refusal)))
    throw new WorkError(
      "server-fails",
      `${url} refuses the request (${refusal}).`,
      fixFor(refusal),
    );
  const listed = jsonObject(answer)?.data;
  const names = (Array.isArray(listed) ? (listed as ({ id?: unknown } | null)[]) : []).flatMap(
    (one) => (typeof one?.id === "string" ? one.id : []),
  );
  if (names[0] !== undefined && names.length === 1) return names[0];
  const cause =
    names.length > 1
      ? `has ${names.length} models: ${someOf(names)}`
      : `does not list its models (HTTP ${status})`;
  throw new InputError("model-not-found", `${url} ${cause}.`, "Name one with --model-name.");
}
