import type { Command, Target } from "./target.ts";

/** A command's words as the user typed them. No shell of another machine has seen a leading `~/`. */
export function typedWords({ remote, homeFolder }: Target, words: readonly string[]): string[] {
  return words.map((word) => (remote && word.startsWith("~/") ? homeFolder + word.slice(1) : word));
}

/**
 * macOS takes `DYLD_*` out of the environment of its own programs, such as the shell and `time`.
 * These words put them back for a command that runs behind one.
 */
export function protectedVariables(target: Target, { env }: Command): string[] {
  const variables = Object.entries({ ...target.env, ...env })
    .filter(([name, value]) => name.startsWith("DYLD_") && value !== undefined)
    .map(([name, value]) => `${name}=${value}`);
  return variables.length > 0 ? ["/usr/bin/env", ...variables] : [];
}
