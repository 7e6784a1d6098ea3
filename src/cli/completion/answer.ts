import type { Command } from "commander";
import { shellWords } from "../../report/shell.ts";
import type { Io } from "../../terminal/io.ts";
import { expanded, type Offer } from "./values.ts";
import { offersFor } from "./offers.ts";
import type { ShellName } from "./command.ts";

/** What `llamatach __complete` prints for one press of Tab. */
export async function answer(program: Command, shell: ShellName, env: Io["env"]): Promise<string> {
  const { words, inQuotes } = splitLine(env.LLAMATACH_LINE ?? "", shell);
  const typed = words.pop() ?? "";
  const start = Math.max(
    0,
    words.findIndex((word) => /(^|[/\\])llamatach(\.\w+)?$/.test(word)),
  );
  const all = await offersFor(program, words.slice(start + 1), typed);
  const offers = all.filter(({ word }) => !/\p{Cc}/u.test(word));
  if (shell === "powershell") return forPowerShell(offers, typed);
  if (shell === "fish") return rows(offers, 0);
  // The script sets aside a flag before its value, and the folder of a path.
  if (shell === "zsh") {
    const done = /^(--[^=/]+=)?(.*\/)?/s.exec(typed)?.[0] ?? "";
    return rows(
      offers.filter(({ word }) => word.startsWith(done)),
      done.length,
    );
  }
  // bash matches nothing itself, and replaces only what follows the last = or : or open quote.
  const raw = env.LLAMATACH_WORD ?? typed;
  const replaced = inQuotes ? raw : (splitLine(raw, shell).words.at(-1) ?? "");
  return rows(
    offers.filter(({ word }) => word.startsWith(typed)),
    typed.length - replaced.length,
  );
}

function rows(offers: readonly Offer[], from: number): string {
  return offers
    .map(({ word, meaning }) => `${word.slice(from)}${meaning ? `\t${meaning}` : ""}\n`)
    .join("");
}

/** JSON in ASCII, since Windows reads a program's output in the console's code page. */
function forPowerShell(offers: readonly Offer[], typed: string): string {
  const matching = offers.filter(({ word }) => word.toLowerCase().startsWith(typed.toLowerCase()));
  const results = matching.map(({ word, meaning }) => ({
    word,
    meaning: meaning || word,
    // After a container the line editor adds the slash itself, and stays within the quotes.
    type: word.endsWith("/") ? "ProviderContainer" : "ParameterValue",
    text: /^[\w=-]+$/.test(word)
      ? word
      : shellWords([expanded(word).replace(/\/$/, "")], "powershell")[0],
  }));
  const escape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `${JSON.stringify(results).replace(/[^ -~]/g, escape)}\n`;
}

/** The words lose their quotes, and nothing is expanded. The last is being typed, and may be empty. */
function splitLine(line: string, shell: ShellName): { words: string[]; inQuotes: boolean } {
  const escape = shell === "powershell" ? "`" : "\\";
  const words: string[] = [];
  let word: string | null = null;
  let quote = "";
  for (let at = 0; at < line.length; at++) {
    const char = line.charAt(at);
    const next = line.charAt(at + 1);
    let text = char;
    if (char === escape && quote !== "'" && (!quote || /["$`\\]/.test(next))) {
      at++;
      if (next === "\n") continue;
      text = next;
    } else if (char === quote && char === next && shell === "powershell") at++;
    else if (quote ? char === quote : /["']/.test(char)) {
      quote = quote ? "" : char;
      text = "";
    } else if (!quote && /\s/.test(char)) {
      if (word !== null) words.push(word);
      word = null;
      continue;
    }
    word = (word ?? "") + text;
  }
  return { words: [...words, word ?? ""], inQuotes: quote !== "" };
}
