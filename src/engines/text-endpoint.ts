/**
 * An endpoint on a server that takes only text, and counts tokens only in its answers. Its "tokens"
 * stand for pieces of text, so a length is an estimate. Every count in a trace is the server's own.
 */
import {
  type Chat,
  type ChatRequest,
  type ChatTrace,
  type Endpoint,
  FIXED_SAMPLING,
  Refusal,
  type Request,
  type Trace,
} from "./endpoint.ts";

/** Text to go on from, with no chat template. */
export type TextRequest = Omit<ChatRequest, keyof Chat> & { prompt: string };

/** Either call may ignore `ignoreEnd` and `onText`. A request that fails is a result. */
export interface TextServer extends Pick<Endpoint, "loadSeconds" | "report" | "within" | "stop"> {
  chat(request: ChatRequest): Promise<ChatTrace>;
  /** Without it, such a text is sent as a user's message. */
  continueText?: ((request: TextRequest) => Promise<ChatTrace>) | undefined;
  /** The same object for servers that count tokens alike, so that only the first is asked how. */
  vocabulary?: object | undefined;
}

/** How a server counts our words. */
interface WordCounts {
  tokensPerWord: number;
  /** What it adds to any text, such as a template. */
  addedTokens: number;
}

/** With its space, each is one token in today's vocabularies, and four in one of bytes. */
const WORDS: readonly string[] =
  "the and was for are has had not but one all can how out she two see now day did get may new our man say too old any boy set put end big why ask men try you his her its use way own air run far"
    .split(" ")
    .map((word) => ` ${word}`);
/** Ids below this are random tokens, and each is sent as one of the words. */
const FIRST_PIECE = 2 ** 24;
/** A little more pieces than most vocabularies have tokens. In a vocabulary of bytes, each character is one. */
const PIECE = { usual: / ?[A-Za-z]{1,9}| ?[^\s\w]{1,2}(?<![^\0-\x7f].)|\s+|./gsu, bytes: /./gsu };
/** How often a reply that ends early is asked for again. */
const MOST_TRIES = 64;

const known = new WeakMap<object, WordCounts>();

export function textEndpoint(server: TextServer): Endpoint {
  const pieces = new Map<string, number>();
  const texts: string[] = [];
  const sent: string[] = [];
  let [counts, fresh] = [known.get(server.vocabulary ?? server), 0];
  let counting: Promise<WordCounts> | undefined;

  /** Where the server does not say what was cached, all that it could have cached counts as that. */
  const counted = async (whole: string, asking: Promise<ChatTrace>): Promise<ChatTrace> => {
    const at = sent.push(whole) - 1;
    const trace = await asking;
    sent[at] += trace.text;
    if (trace.counted.cached || trace.promptTokens === 0) return trace;
    const shared = Math.max(0, ...sent.slice(0, at).map((earlier) => sharedLength(earlier, whole)));
    const cached = Math.round((trace.promptTokens * shared) / whole.length);
    const cachedTokens = Math.min(trace.promptTokens - 1, cached);
    return { ...trace, cachedTokens, promptTokens: trace.promptTokens - cachedTokens };
  };
  const chat = (request: ChatRequest): Promise<ChatTrace> =>
    counted(chatText(request), server.chat(request));
  const continueText = ({ prompt, ...rest }: TextRequest): Promise<ChatTrace> =>
    counted(
      prompt,
      server.continueText?.({ prompt, ...rest }) ??
        server.chat({ messages: [{ role: "user", content: prompt }], ...rest }),
    );

  const wordCounts = async (): Promise<WordCounts> => {
    counts ??= await (counting ??= countWords(continueText));
    known.set(server.vocabulary ?? server, counts);
    return counts;
  };
  const tokenize = async (text: string): Promise<number[]> => {
    const pattern = PIECE[(await wordCounts()).tokensPerWord > 1.5 ? "bytes" : "usual"];
    return (text.match(pattern) ?? []).map((piece) => {
      if (!pieces.has(piece)) pieces.set(piece, FIRST_PIECE + texts.push(piece) - 1);
      return pieces.get(piece) as number;
    });
  };
  /** Tokens that start alike give texts that start alike. */
  const textOf = async (tokens: readonly number[], useCache: boolean): Promise<string> => {
    const { tokensPerWord, addedTokens } = await wordCounts();
    const wordsIn = (count: number): number =>
      Math.max(1, Math.round((count - addedTokens) / tokensPerWord));
    const parts = tokens.flatMap((token, at) => {
      if (token >= FIRST_PIECE) return texts[token - FIRST_PIECE] ?? "";
      return at === 0 || wordsIn(at + 1) > wordsIn(at) ? word(token) : [];
    });
    // Such a server cannot be told to leave its cache alone, so the text gets a new start.
    if (!useCache && (tokens[0] ?? 0) < FIRST_PIECE) {
      const start = [word(++fresh), word(Math.floor(fresh / WORDS.length))];
      parts.splice(0, 2, ...start.slice(0, parts.length));
    }
    return parts.join("");
  };

  const complete = async (request: Request): Promise<Trace> => {
    const { prompt, maxTokens, ignoreEnd, useCache, ownSampling } = request;
    let streamed = false;
    const onText = (text: string): void => {
      streamed = true;
      request.onText?.(text);
    };
    const sampling = ownSampling ?? fixedSampling(request.sampling);
    const asked = { maxTokens, ignoreEnd, sampling, onText };
    const text = typeof prompt === "string" ? prompt : await textOf(prompt, useCache);
    const trace = answered(
      await (request.chat
        ? chat({ ...request.chat, ...asked })
        : continueText({ ...asked, prompt: text })),
    );
    if (!streamed && trace.text) request.onText?.(trace.text);
    // The first token of each further reply comes with its prompt, and is not counted.
    for (let tries = 0; ignoreEnd && Math.max(1, trace.outputTokens) < maxTokens; tries++) {
      if (tries === MOST_TRIES) throw new Error("The model ends its reply at once, every time.");
      const rest = { ...asked, maxTokens: maxTokens - Math.max(1, trace.outputTokens) + 1 };
      const more = answered(await continueText({ ...rest, prompt: text + word(tries) }));
      if (more.outputTokens < 2) continue;
      if (trace.outputTokens < 2) Object.assign(trace, { outputTokens: 1, generationSeconds: 0 });
      trace.outputTokens += more.outputTokens - 1;
      trace.generationSeconds += more.generationSeconds;
      trace.chunkMs.push(...more.chunkMs);
    }
    const { endMs: _end, text: reply, counted: _counted, ...timed } = trace;
    return { ...timed, ...(ownSampling && { tokens: await tokenize(reply) }) };
  };

  return {
    loadSeconds: server.loadSeconds,
    report: () => server.report(),
    within: (timeoutMs, work) => server.within(timeoutMs, work),
    stop: () => server.stop(),
    textServer: server,
    tokenize,
    template: (asked) => tokenize(chatText(asked)),
    complete,
    chat,
  };
}

function word(index: number): string {
  return WORDS[index % WORDS.length] as string;
}

/** As long as a usual template would make it. A chat with a reply added starts with the same text. */
function chatText({ messages, tools }: Chat): string {
  const each = messages.map(({ role, content, tool_calls: calls }) => {
    return `<${role}>\n${content}${calls ? JSON.stringify(calls) : ""}\n`;
  });
  return `${tools ? JSON.stringify(tools) : ""}${each.join("")}<assistant>\n`;
}

function sharedLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

function fixedSampling(sampling: Request["sampling"]): ChatRequest["sampling"] {
  return { temperature: 1, seed: 1, ...FIXED_SAMPLING, ...sampling };
}

function answered(trace: ChatTrace): ChatTrace {
  if (!trace.failure) return trace;
  throw new (trace.failure.kind === "refused" ? Refusal : Error)(trace.failure.message);
}

async function countWords(ask: (request: TextRequest) => Promise<ChatTrace>): Promise<WordCounts> {
  const count = async (words: readonly string[]): Promise<number> => {
    const request = { prompt: words.join(""), maxTokens: 1, ignoreEnd: false, sampling: {} };
    const { promptTokens, cachedTokens } = answered(await ask(request));
    return promptTokens + cachedTokens;
  };
  const one = await count(WORDS.slice(0, 1));
  const tokensPerWord = ((await count(WORDS)) - one) / (WORDS.length - 1);
  if (!(tokensPerWord > 0)) throw new Error("The engine does not count the tokens of a prompt.");
  return { tokensPerWord, addedTokens: Math.max(0, Math.round(one - tokensPerWord)) };
}
