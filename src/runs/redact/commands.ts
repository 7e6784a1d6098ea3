/** Finds the user's commands in a run of any kind, to rewrite their words wherever they stand. */

import { anyOf, mapStrings } from "./strings.ts";
import { HIDDEN } from "../../system/secrets.ts";

/** `server` says that the words are llama-server's, or a few of its flags. */
export type RewriteWords = (words: readonly string[], server: boolean) => string[];

/** A shorter value would be found in ordinary words. */
const LEAST_QUOTED_CHARS = 6;

/** What a rewrite takes out of a command also goes from any message that quotes it. */
export function mapCommands<T>(run: T, rewrite: RewriteWords): T {
  const removed = new Set<string>();
  const noting: RewriteWords = (words, server) =>
    rewrite(words, server).map((word, at) => {
      const was = words[at] ?? "";
      if (word !== was) removed.add(was).add(was.replace(/^[\w-]+=/, ""));
      return word;
    });
  const rewritten = visit(run, noting, (run as { kind?: string } | null)?.kind === "tune") as T;
  const quoted = new RegExp(
    anyOf([...removed].filter(({ length }) => length >= LEAST_QUOTED_CHARS)),
    "g",
  );
  return mapStrings(rewritten, ({ text, field }) =>
    /(^|\.)(message|evidence|fix)$/.test(field) ? text.replace(quoted, HIDDEN) : text,
  );
}

function visit(value: unknown, rewrite: RewriteWords, server: boolean): unknown {
  if (Array.isArray(value)) return value.map((one) => visit(one, rewrite, server));
  if (typeof value !== "object" || value === null) return value;
  const holder = value as Record<string, unknown>;
  const entries = Object.entries(holder).map(([key, one]) => {
    if (isWords(one) && /^(argv|serverCommand|from|to)$/.test(key))
      return [key, rewrite(one, server)];
    if (typeof one === "string" && isLine(holder, key)) return [key, rewriteLine(one, rewrite)];
    if (key !== "environment" || typeof one !== "object" || one === null)
      return [key, visit(one, rewrite, server)];
    const variables = Object.entries(one).map(([name, text]) => {
      const [word = ""] = rewrite([`${name}=${String(text)}`], server);
      return [name, word.slice(name.length + 1)];
    });
    return [key, Object.fromEntries(variables)];
  });
  return Object.fromEntries(entries);
}

function isWords(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((one) => typeof one === "string");
}

/** A command as one text: what differs between two runs, or the subject of a profile, a mix or a diagnosis. */
function isLine(holder: Record<string, unknown>, key: string): boolean {
  if (holder.name === "command") return key === "base" || key === "other";
  const ofModel =
    holder.request ?? holder.settings ?? (holder.kind === "mix" ? holder.model : null);
  const studied =
    /^(profile|mix|doctor)$/.test(String(holder.kind)) && holder.examined !== "machine";
  return key === "subject" && studied && !ofModel && !holder.importedFrom;
}

/** Its quotes may be lost, so nothing after the first change is safe to keep. */
function rewriteLine(line: string, rewrite: RewriteWords): string {
  const words = line.split(" ");
  const after = rewrite(words, false);
  const changed = after.findIndex((word, at) => word !== words[at]);
  return changed < 0 ? line : after.slice(0, changed + 1).join(" ");
}
