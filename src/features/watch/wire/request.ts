/** The request of each route that generates, as OpenAI's chat would put it. */
import { createHash } from "node:crypto";
import type { Message } from "../../../engines/endpoint.ts";

export interface Asked {
  messages: Message[];
  tools: object[];
  /** One text, to which the server adds no roles. */
  raw?: true;
  /** It fills in the middle of a text, so what follows the cursor is always read again. */
  fillsIn?: boolean;
  hasStamp?: boolean;
  /** The body's own fields, with Ollama's options. */
  fields: Json;
}

// oxlint-disable-next-line typescript/no-explicit-any -- a client's JSON; a reader that throws on it leaves it unanalysed
export type Json = any;
export type Route = keyof typeof READERS;

const FILL_MARK = /fim[_▁](suffix|hole)|<SUF>|\[SUFFIX\]/i;
const STAMP = /(?<=^x-anthropic-billing-header:.{0,200}cch=)\w{5}(?=;)/;

const READERS = {
  chat: ({ messages, tools }: Json) => ({ messages: messages.map(chatMessage), tools }),
  anthropic: ({ system, messages, tools }: Json) => ({
    messages: [...systemMessage(system), ...messages.flatMap(anthropicMessages)],
    tools: tools?.map(({ name, description, input_schema: parameters }: Json) =>
      tool({ name, description, parameters }),
    ),
  }),
  responses: ({ instructions, input, tools, previous_response_id: earlier }: Json) =>
    // The server holds the history of such a request, and we do not.
    earlier
      ? null
      : {
          messages: [...systemMessage(instructions), ...responsesMessages(input)],
          tools: tools?.map((one: Json) => tool({ ...one, type: undefined })),
        },
  raw: ({ system, prompt, suffix, input_extra: files, input_prefix, input_suffix }: Json) => {
    // A list of several texts is several requests.
    if (Array.isArray(prompt) && prompt.filter((one) => typeof one !== "number").length > 1)
      return null;
    const own = [prompt?.prompt_string ?? prompt ?? []].flat(2).join(" ");
    const content = [textOf(files), input_prefix, own, input_suffix, suffix].join("");
    const fillsIn = Boolean(input_suffix ?? suffix) || FILL_MARK.test(own);
    return {
      fillsIn,
      messages: [...systemMessage(system), { role: "user", content }],
      raw: true as const,
    };
  },
} as const;

/** By the end of the path, since llama-swap and others put more before it. The first that matches. */
const ROUTES: readonly [RegExp, Route][] = [
  [/\/(chat\/completions|api\/chat)$/, "chat"],
  [/\/v1\/messages$/, "anthropic"],
  [/\/responses$/, "responses"],
  [/\/(completions?|infill|api\/generate)$/, "raw"],
];

export function routeOf(method: string | undefined, url: string = ""): Route | null {
  const path = url.replace(/\/?(\?.*)?$/s, "");
  return (method === "POST" && ROUTES.find(([pattern]) => pattern.test(path))?.[1]) || null;
}

/** `null` if the prompt cannot be told from it. Throws on what is not such a request. */
export function readRequest(route: Route, text: string): Asked | null {
  const body: Json = JSON.parse(text);
  const chat: Partial<Asked> | null = READERS[route](body);
  if (!chat?.messages || body.n > 1) return null;
  const fields = { ...body, ...body.options };
  return { ...chat, messages: chat.messages, tools: [...(chat.tools ?? [])], fields };
}

export function opensWithStamp({ messages: [first] }: Asked): boolean {
  return first?.content.startsWith("x-anthropic-billing-header:") ?? false;
}

/** As llama-server does with the stamp that Claude Code changes in each request. */
export function leaveOutStamp(asked: Asked): void {
  const [first] = asked.messages;
  if (!first || !opensWithStamp(asked)) return;
  first.content = first.content.replace(STAMP, "fffff");
  asked.hasStamp = true;
}

function chatMessage({ role, content, images = [], ...rest }: Json): Message {
  const { reasoning_content = rest.reasoning ?? rest.thinking, tool_calls, tool_call_id } = rest;
  return {
    role: /^(system|developer|assistant|tool)$/.test(role) ? role : "user",
    content: textOf(content) + textOf(images?.map((image: string) => ({ image }))),
    ...(reasoning_content && { reasoning_content: textOf(reasoning_content) }),
    ...(tool_calls?.length && {
      tool_calls: tool_calls.map((one: Json) => call(one.id, one.function ?? one.custom)),
    }),
    ...(tool_call_id && { tool_call_id }),
  };
}

function anthropicMessages({ role, content }: Json): Message[] {
  const blocks: Json[] = [content].flat();
  const of = (type: string): Json[] => blocks.filter((block) => block.type === type);
  const rest = blocks.filter(({ type }) => !/^(thinking|tool_use|tool_result)$/.test(type));
  const results = of("tool_result").map((block) =>
    chatMessage({ role: "tool", content: block.content, tool_call_id: block.tool_use_id }),
  );
  const own = chatMessage({
    role,
    content: rest,
    thinking: textOf(of("thinking").map(({ thinking }) => thinking)),
    tool_calls: of("tool_use").map((block) => ({ id: block.id, function: block })),
  });
  return results.length > 0 && rest.length === 0 ? results : [...results, own];
}

/** A turn of the assistant is several items: its reasoning, its text and its calls. */
function responsesMessages(input: Json): Message[] {
  if (typeof input === "string") return [{ role: "user", content: input }];
  const turns: Json[] = [];
  for (const item of input) {
    const { type = "message", role = "assistant", call_id: id, content, summary } = item;
    if (type.endsWith("_output"))
      turns.push({ role: "tool", content: item.output, tool_call_id: id });
    else if (role !== "assistant") turns.push({ role, content });
    else {
      if (turns.at(-1)?.role !== role) turns.push({ role, content: [], tool_calls: [] });
      const turn = turns.at(-1);
      if (type === "reasoning") turn.thinking = textOf(content ?? summary);
      else if (type === "message") turn.content.push(textOf(content));
      else turn.tool_calls.push({ id, function: item });
    }
  }
  return turns.map(chatMessage);
}

function systemMessage(content: Json): Message[] {
  return content ? [{ role: "system", content: textOf(content) }] : [];
}

function tool(definition: object): object {
  return { type: "function", function: definition };
}

function call(id: unknown, { name, input, arguments: given = input }: Json): object {
  const text = typeof given === "string" ? given : JSON.stringify(given);
  return { id, type: "function", function: { name, arguments: text } };
}

/** An image or a file stands as its hash. A mark for a hosted cache moves each turn, and is no text. */
function textOf(content: Json): string {
  if (Array.isArray(content)) return content.map(textOf).join("\n");
  if (typeof content !== "object" || content === null) return String(content ?? "");
  if (typeof content.text === "string") return content.text;
  const media = JSON.stringify({ ...content, cache_control: undefined });
  return `[media ${createHash("sha256").update(media).digest("hex").slice(0, 12)}]`;
}
