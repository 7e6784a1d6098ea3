import type { Target } from "./target.ts";

/** A command's words as the user typed them. No shell of another machine has seen a leading `~/`. */
export function typedWords({ remote, homeFolder }: Target, words: readonly string[]): string[] {
  return words.map((word) => (remote && word.startsWith("~/") ? homeFolder + word.slice(1) : word));
}
