/**
 * The workloads in `workloads/`, a request to a file. A line `@@ user` starts a message, and after
 * `@@ optional` comes a part that may be left out, up to the next marker such as `@@ required`.
 */
import { readFileSync } from "node:fs";
import { type Prompt, shrunk, type Texts } from "./prompt.ts";

/** Raise it with any change to what is sent, so that no run is compared with another text's. */
export const TEXT_VERSION = "1";

/** Each kind of text, and the most tokens of its reply. */
const REPLY_TOKENS = { edit: 512, "new-code": 256, chat: 256, rag: 256, agent: 256 } as const;
type Kind = keyof typeof REPLY_TOKENS;

export const TEXT_WORKLOADS = {
  chat: ["chat"],
  code: ["edit", "new-code"],
  rag: ["rag"],
  agent: ["agent"],
  mixed: ["chat", "edit", "new-code", "rag", "agent"],
} as const satisfies Record<string, readonly Kind[]>;
export type TextName = keyof typeof TEXT_WORKLOADS;

/** Of each kind. The rest are one for each of the eight confirming rounds. */
const FILES = { all: 12, search: 4 } as const;
/** So that `mixed` fits the default context of 4096. */
const MIXED_HISTORY_TOKENS = 2000;

interface Part {
  /** The index of its message. */
  message: number;
  role: string;
  text: string;
  optional: boolean;
}

export function isTextName(name: string): name is TextName {
  return Object.hasOwn(TEXT_WORKLOADS, name);
}

export function builtInTexts(name: TextName): Texts {
  const kinds: readonly Kind[] = TEXT_WORKLOADS[name];
  const depth = name === "mixed" ? MIXED_HISTORY_TOKENS : Infinity;
  const sets = Array.from({ length: FILES.all }, (_, index) =>
    kinds.map((kind) => shrunk(readPrompt(kind, index + 1), { depth, promptTokens: Infinity })),
  );
  return {
    id: { name, version: TEXT_VERSION },
    search: sets.slice(0, Math.ceil(FILES.search / kinds.length)).flat(),
    rounds: sets.slice(FILES.search),
    warnings: [],
  };
}

function readPrompt(kind: Kind, number: number): Prompt {
  const read = (name: string): string =>
    readFileSync(new URL(`../../../workloads/${kind}/${name}.txt`, import.meta.url), "utf8");
  const text = (kind === "agent" ? read("history") : "") + read(String(number).padStart(2, "0"));
  const parts: Part[] = [];
  for (const [, marker = "", body = ""] of text.matchAll(
    /^@@ ([a-z]+)\n(.*?)(?=^@@ [a-z]+$|(?![^]))/gms,
  )) {
    const { message = -1, role = "" } = parts.at(-1) ?? {};
    const optional = marker === "optional";
    const continues = optional || marker === "required";
    const place = continues ? { message, role } : { message: message + 1, role: marker };
    parts.push({ ...place, text: body, optional });
  }
  return promptOf(kind, parts);
}

function promptOf(kind: Kind, parts: readonly Part[]): Prompt {
  const numbers = [...new Set(parts.map(({ message }) => message))];
  const messages = numbers.map((number) => {
    const own = parts.filter(({ message }) => message === number);
    const content = own.map(({ text }) => text).join("");
    return { role: own[0]?.role ?? "", content: content.trim() };
  });
  const last = numbers.at(-1);
  const shorter: Prompt["shorter"] = (wanted) => {
    const earlier = numbers.filter(
      (number, at) => number !== last && messages[at]?.role !== "system",
    );
    const oldestPair = wanted === "history" ? earlier.slice(0, 2) : [];
    const optional = parts.findLast(
      (part) => part.optional && (part.message === last) === (wanted === "message"),
    );
    const kept = parts.filter((part) =>
      oldestPair.length > 0 ? !oldestPair.includes(part.message) : part !== optional,
    );
    return kept.length < parts.length ? promptOf(kind, kept) : null;
  };
  return {
    kind,
    origin: `The shortest built-in ${kind} request`,
    messages,
    history: messages.length - 1,
    maxTokens: REPLY_TOKENS[kind],
    sampling: {},
    shorter,
  };
}
