/** The requests of a workload of real text, before any model has tokenised them. */
import { mean } from "simple-statistics";
import type { Chat, Message } from "../../engines/endpoint.ts";
import type { Load, TextWorkload, Workload } from "../../engines/schema.ts";
import type { Warning } from "../../system/events.ts";

export interface Prompt extends Chat {
  /** Gains are given for each kind. */
  kind: string;
  /** Names it in a message, without its text. */
  origin: string;
  /** How many of its messages are in the cache already. Reading them is not timed. */
  history: number;
  maxTokens: number;
  sampling: Readonly<Record<string, unknown>>;
  /** It is one text. Only for a chat model is that a message, unless it is in the template already. */
  plain?: { templated: boolean };
  /** It has this many tokens, after this many random ones in the cache, whatever its text. */
  exactly?: { promptTokens?: number; depth?: number };
  /** Those with one number continue each other. */
  conversation?: number;
  /** It is the last of so many requests, each of which ends at one of its messages for the user. */
  turns?: number;
  /** The reply goes on to its limit. */
  ignoreEnd?: boolean;
  /** When it was under way, if it was watched. It waits for those that had ended by then. */
  span?: readonly [start: number, end: number] | undefined;
  /** Its conversation's turn before, where that is not played. It is read beforehand, and not timed. */
  earlier?: Chat;
  /** Its words are random, and stand for one token each. */
  standIn?: boolean;
  /** A built-in one with a little less of its history, or of its last message. */
  shorter?: (part: "history" | "message") => Prompt | null;
}

export interface Texts {
  id: Pick<TextWorkload, "name" | "version" | "path" | "given" | "load">;
  /** Of a file of requests, in its order. */
  lines?: Prompt[];
  /** Of a watch: how many were under way at once, and how many lines make one stretch. */
  watched?: Load;
  /** What a search chooses by, and what `bench` times. */
  search: Prompt[];
  /** What the processes of each confirming round answer. No list holds a prompt twice. */
  rounds: Prompt[][];
  warnings: Warning[];
}

/** Between prose and code, in today's vocabularies. */
export const BYTES_PER_TOKEN = 3.8;
const TEMPLATE_TOKENS = 8;
/** A shorter reply is mostly its opening words, which say little of the rest. */
const LEAST_REPLY_TOKENS = 40;

/** Whether it is random words, which say nothing of a drafter. */
export function isRandomWords(text: Pick<TextWorkload, "name"> | undefined): boolean {
  return text?.name === "words" || text?.name === "watched-lengths";
}

function estimateTokens(messages: readonly Message[]): number {
  const bytes = messages.reduce((sum, { content }) => sum + Buffer.byteLength(content), 0);
  return Math.round(bytes / BYTES_PER_TOKEN) + TEMPLATE_TOKENS * messages.length;
}

export function estimateLengths(prompt: Prompt): Omit<Workload, "ctx"> {
  const { messages, history, tools, maxTokens, exactly } = prompt;
  const described = tools ? Math.round(JSON.stringify(tools).length / BYTES_PER_TOKEN) : 0;
  const depth =
    exactly?.depth ?? (history && described + estimateTokens(messages.slice(0, history)));
  const fresh = estimateTokens(messages.slice(history)) + (history ? 0 : described);
  return { promptTokens: exactly?.promptTokens ?? fresh, genTokens: maxTokens, depth };
}

export function totalTokens({ promptTokens, genTokens, depth }: Omit<Workload, "ctx">): number {
  return depth + promptTokens + genTokens;
}

/** The prompt, then each shorter form of it. The history goes first. */
export function* shorterForms(prompt: Prompt): Generator<Prompt> {
  let form: Prompt | null | undefined = prompt;
  for (; form; form = form.shorter?.("history") ?? form.shorter?.("message")) yield form;
}

/** With at most these tokens of history and of new text, as far as it can shrink. */
export function shrunk(prompt: Prompt, most: { depth: number; promptTokens: number }): Prompt {
  const { depth, promptTokens } = estimateLengths(prompt);
  const next =
    (depth > most.depth && prompt.shorter?.("history")) ||
    (promptTokens > most.promptTokens && prompt.shorter?.("message"));
  return next ? shrunk(next, most) : prompt;
}

/** The history shrinks fastest, since it takes time and is not timed. */
export function scaled(prompt: Prompt, scale: number): Prompt {
  if (scale >= 1) return prompt;
  const { depth, promptTokens } = estimateLengths(prompt);
  const form = shrunk(prompt, { depth: scale ** 2 * depth, promptTokens: scale * promptTokens });
  const maxTokens = Math.max(LEAST_REPLY_TOKENS, Math.round(scale * prompt.maxTokens));
  return mapForms(form, (one) => ({ ...one, maxTokens }));
}

/** The same change to the prompt and to each shorter form of it. */
export function mapForms(prompt: Prompt, change: (form: Prompt) => Prompt): Prompt {
  return {
    ...change(prompt),
    shorter(part) {
      const next = prompt.shorter?.(part);
      return next ? mapForms(next, change) : null;
    },
  };
}

/** By its estimate, the longest form that fits, or else the shortest. */
export function fittedForm(prompt: Prompt, room: number): Prompt {
  const forms = [...shorterForms(prompt)];
  return forms.find((form) => totalTokens(estimateLengths(form)) <= room) ?? forms.at(-1) ?? prompt;
}

/** Its conversation turn by turn. Each earlier reply may be about as long as the one that is written for it. */
export function turnsOf(prompt: Prompt): Prompt[] {
  const { messages, turns = 1, maxTokens } = prompt;
  if (turns === 1) return [prompt];
  const ends = messages.flatMap(({ role }, at) => (role === "user" ? at + 1 : [])).slice(-turns);
  return ends.map((end, turn) => {
    const written = estimateTokens(messages.slice(end, end + 1)) || maxTokens;
    const limit = Math.min(maxTokens, Math.max(LEAST_REPLY_TOKENS, written));
    return {
      ...prompt,
      turns: 1,
      messages: messages.slice(0, end),
      history: ends[turn - 1] ?? 0,
      maxTokens: limit,
    };
  });
}

/** The workload with the mean lengths that these prompts are expected to have in it. */
export function withPrompts(workload: Workload, prompts: readonly Prompt[]): Workload {
  const { text } = workload;
  if (!text) return workload;
  const each = prompts
    .flatMap((prompt) => turnsOf(fittedForm(scaled(prompt, text.scale), text.room)))
    .map((turn) => {
      const lengths = estimateLengths(turn);
      const share = Math.min(1, text.room / totalTokens(lengths));
      const { promptTokens, genTokens, depth } = lengths;
      const squeezed = (tokens: number): number => Math.floor(share * tokens);
      return {
        promptTokens: squeezed(promptTokens),
        genTokens: squeezed(genTokens),
        depth: squeezed(depth),
      };
    });
  return { ...workload, ...meanLengths(each), text: { ...text, requests: each.length } };
}

export function meanLengths(each: readonly Omit<Workload, "ctx">[]): Omit<Workload, "ctx"> {
  const of = (field: "promptTokens" | "genTokens" | "depth"): number =>
    Math.round(mean(each.map((lengths) => lengths[field])));
  return {
    promptTokens: Math.max(1, of("promptTokens")),
    genTokens: Math.max(1, of("genTokens")),
    depth: of("depth"),
  };
}

/** The prompts of a confirming round, from 0. Each round has a seed of its own. */
export function roundOf({ rounds }: Texts, index: number): Prompt[] {
  const prompts = rounds[index % rounds.length] ?? [];
  return prompts.map((prompt) => ({
    ...prompt,
    sampling: { seed: index + 2, ...prompt.sampling },
  }));
}
