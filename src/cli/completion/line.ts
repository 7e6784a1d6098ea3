import type { ShellName } from "./shells.ts";

export interface Line {
  /** Without their quotes. The last is the one being typed, and may be empty. */
  words: string[];
  inQuotes: boolean;
}

/** Splits a line that is still being typed, so a quote may be open. Nothing is expanded. */
export function splitLine(line: string, shell: ShellName): Line {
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
