/** The user's own workload: JSON Lines, one OpenAI chat request a line. No message quotes its text. */
import { createHash } from "node:crypto";
import { resolve } from "node:path";
import * as v from "valibot";
import type { Message } from "../../engines/endpoint.ts";
import { InputError } from "../../system/errors.ts";
import { seededRandom, shuffled } from "../../system/random.ts";
import { positive } from "../../system/schema.ts";
import { counted } from "../../system/wording.ts";
import type { Prompt, Texts } from "./prompt.ts";

/** Clients ask for far more than they expect, and a longer reply would time nothing new. */
const REPLY_TOKENS = { usual: 256, most: 1024 } as const;
export const MOST_REPLY_TOKENS: number = REPLY_TOKENS.most;
const SEARCH_PROMPTS = 3;
const ROUNDS = 8;
const MOST_PER_ROUND = 3;
/** Far beyond any tool's schema, and far below what `JSON.stringify` can write. */
const MAX_NESTING = 256;

const number = v.nullish(v.number());
const SAMPLING = {
  temperature: number,
  top_p: number,
  top_k: number,
  min_p: number,
  typical_p: number,
  repeat_penalty: number,
  presence_penalty: number,
  frequency_penalty: number,
  seed: number,
  stop: v.nullish(v.union([v.string(), v.array(v.string())])),
};

const textPart = v.object({ type: v.literal("text"), text: v.string() });
const requestSchema = v.object({
  messages: v.pipe(
    v.array(
      v.looseObject({
        role: v.pipe(
          v.string(),
          v.toLowerCase(),
          v.picklist(["system", "developer", "user", "assistant", "tool"]),
        ),
        content: v.nullish(v.union([v.string(), v.array(textPart)])),
      }),
    ),
    v.minLength(1),
  ),
  tools: v.nullish(v.array(v.looseObject({}))),
  max_tokens: v.nullish(v.union([positive, v.literal(-1)])),
  max_completion_tokens: v.nullish(positive),
  ...SAMPLING,
});

/** What each field must be, by the last name in its path. */
const NEEDED: Readonly<Record<string, string>> = {
  messages: "a list of messages",
  role: "system, developer, user, assistant or tool",
  content: "text, or a list of text parts",
  tools: "a list of tools",
  max_tokens: "a whole number above 0",
  max_completion_tokens: "a whole number above 0",
  stop: "text, or a list of texts",
};

/** Those fields of a request that set its sampling, and hold what they should. */
export function samplingIn(fields: Record<string, unknown>): Record<string, unknown> {
  const sound = Object.entries(SAMPLING).filter(([name, schema]) => v.is(schema, fields[name]));
  return Object.fromEntries(sound.map(([name]) => [name, fields[name]]));
}

export function badWorkloadFile(path: string, cause: string): InputError {
  const fix = 'Put one request on each line, as {"messages":[{"role":"user","content":"Hi"}]}.';
  return new InputError("bad-workload-file", `${path} cannot be a workload. ${cause}`, fix);
}

export function versionOf(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 12);
}

export function fileTexts(path: string, text: string): Texts {
  /** The conversation of each request so far. */
  const seen = new Map<string, number>();
  const prompts = text.split(/\r\n?|\n/).flatMap((line, index) => {
    if (line.trim() === "") return [];
    const prompt = promptIn(line, `Line ${index + 1}`, (cause) => badWorkloadFile(path, cause));
    const prefixes = prefixKeys(prompt.messages);
    const whole = prefixes.at(-1) ?? "";
    if (seen.has(whole)) return [];
    // The reply to the request that it continues is in the cache too.
    const sent = prefixes.findLastIndex((key) => seen.has(key)) + 1;
    const history = sent && prompt.messages[sent]?.role === "assistant" ? sent + 1 : sent;
    const conversation = seen.get(prefixes[sent - 1] ?? "") ?? seen.size;
    seen.set(whole, conversation);
    return { ...prompt, history, conversation, origin: `${prompt.origin} of ${path}` };
  });
  if (prompts.length === 0) throw badWorkloadFile(path, "It is empty.");
  const requests = prompts.map(({ messages, tools, maxTokens, sampling }) =>
    versionOf(JSON.stringify([messages, tools, maxTokens, sampling])),
  );
  const id = { name: "file", version: versionOf(requests.join()), path: resolve(path) };
  return { id, lines: prompts, ...dealt(prompts) };
}

/** Shares the prompts between the search and the rounds. Too few are reused, in fresh processes. */
export function dealt(all: readonly Prompt[]): Omit<Texts, "id"> {
  const prompts = shuffled(all, seededRandom(1));
  // A later turn holds the answers to earlier ones, which ngram-mod would remember and draft.
  const inOrder = (some: readonly Prompt[]): Prompt[] => all.filter((one) => some.includes(one));
  const searched = Math.max(1, Math.min(SEARCH_PROMPTS, Math.floor(prompts.length / 3)));
  const rest = prompts.length > 1 ? prompts.slice(searched) : prompts;
  const each = Math.max(1, Math.min(MOST_PER_ROUND, Math.floor(rest.length / ROUNDS)));
  const rounds = Array.from({ length: ROUNDS }, (_, round) =>
    Array.from({ length: each }, (_, at) => rest[(round * each + at) % rest.length] as Prompt),
  );
  const message = `With ${counted(prompts.length, "prompt")}, fresh processes must reuse text, so the result holds for that text alone. Give --workload a file of 11 or more.`;
  const warnings = rest.length < ROUNDS ? [{ id: "few-prompts", message }] : [];
  return { search: inOrder(prompts.slice(0, searched)), rounds: rounds.map(inOrder), warnings };
}

function promptIn(line: string, origin: string, refuse: (cause: string) => Error): Prompt {
  let value: unknown;
  try {
    value = JSON.parse(line);
  } catch {
    const spread = /^\s*[[{]\s*$/.test(line) ? " A request may not span several lines." : "";
    throw refuse(`${origin} is not whole JSON.${spread}`);
  }
  // A line of OpenAI's batch files holds its request in `body`.
  return promptOf((value as { body?: unknown } | null)?.body ?? value, origin, refuse);
}

export function promptOf(
  request: unknown,
  origin: string,
  refuse: (cause: string) => Error,
): Prompt {
  if (isTooDeep(request)) throw refuse(`${origin} is nested over ${MAX_NESTING} levels deep.`);
  const parsed = v.safeParse(requestSchema, request);
  if (!parsed.success) {
    const field = v.getDotPath(parsed.issues[0]) ?? "messages";
    const name = field.split(".").at(-1) ?? "";
    const needed = NEEDED[name] ?? (name in SAMPLING ? "a number" : "an object");
    throw refuse(`${origin}: "${field}" must be ${needed}.`);
  }
  const {
    messages: all,
    tools,
    max_tokens: asked,
    max_completion_tokens: newer,
    ...rest
  } = parsed.output;
  const lacking = all.findIndex(
    ({ role, content }) => role === "user" && (content ?? null) === null,
  );
  if (lacking >= 0)
    throw refuse(`${origin}: "messages.${lacking}.content" must be ${NEEDED.content}.`);
  // A log or a training set ends with the reply, which is the model's to write.
  const messages = all
    .slice(0, all.findLastIndex(({ role }) => role !== "assistant") + 1)
    .map(({ content, ...message }) => ({
      ...message,
      content: Array.isArray(content)
        ? content.map(({ text }) => text).join("\n")
        : (content ?? ""),
    }));
  if (messages.length === 0) throw refuse(`${origin} has no message to reply to.`);
  const limit = newer ?? asked ?? REPLY_TOKENS.usual;
  const sampling = Object.entries({ ...rest, stop: rest.stop && [rest.stop].flat() });
  return {
    kind: "file",
    origin,
    messages,
    tools: tools?.length ? tools : undefined,
    history: 0,
    maxTokens: limit < 0 ? REPLY_TOKENS.most : Math.min(limit, REPLY_TOKENS.most),
    sampling: Object.fromEntries(sampling.filter(([, one]) => (one ?? null) !== null)),
  };
}

function isTooDeep(value: unknown, depth: number = 1): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth > MAX_NESTING || Object.values(value).some((one) => isTooDeep(one, depth + 1));
}

/** A key for the first message, for the first two, and so on. */
function prefixKeys(messages: readonly Message[]): string[] {
  const hash = createHash("sha256");
  return messages.map(({ role, content, tool_calls: calls }) =>
    hash
      .update(JSON.stringify([role, content, calls]))
      .copy()
      .digest("base64"),
  );
}
