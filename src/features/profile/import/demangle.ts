/** C++ and Rust symbols to the names in their source. */

import { text } from "node:stream/consumers";
import { onAbort } from "../../../system/abort.ts";
import type { Target } from "../../../system/target/target.ts";
import { withoutRustEscapes, withoutSignature, withoutSuffixes } from "./names.ts";

/** macOS puts another underscore in front. */
const MANGLED = /^_?(_(?:Z[A-Z\d]|Z[a-z]{2}[A-Z\da-z]|R[CIMNXY])[\w$.]*)(@plt)?$/;
/** Only GNU's can leave out the arguments itself. Apple's c++filt is LLVM's. */
const DEMANGLERS: readonly (readonly string[])[] = [
  ["c++filt", "-n", "-p", "-i"],
  ["c++filt", "-n"],
  ["llvm-cxxfilt", "-n"],
];

export function isMangled(name: string): boolean {
  return MANGLED.test(name);
}

/** In the same order. A name that no demangler on the target can read stays mangled. */
export async function demangle(
  target: Target,
  names: readonly string[],
  signal?: AbortSignal,
): Promise<string[]> {
  const bare = names.map(withoutSuffixes);
  const symbols = [...new Set(bare.flatMap((name) => MANGLED.exec(name)?.[1] ?? []))];
  const answers = symbols.length > 0 ? await ask(target, symbols, signal) : [];
  const meanings = new Map(symbols.map((symbol, index) => [symbol, answers[index]]));
  return bare.map((name) => {
    const [, symbol = "", stub = ""] = MANGLED.exec(name) ?? [];
    const meaning = meanings.get(symbol);
    return withoutRustEscapes(meaning ? withoutSignature(meaning) + stub : name);
  });
}

async function ask(
  target: Target,
  symbols: readonly string[],
  signal: AbortSignal | undefined,
): Promise<string[]> {
  for (const argv of DEMANGLERS) {
    signal?.throwIfAborted();
    const child = target.spawn({ argv, env: { LC_ALL: "C" } });
    const forget = onAbort([signal], () => child.kill());
    child.stderr.resume();
    child.stdin.end(`${symbols.join("\n")}\n`);
    const [output, exit] = await Promise.all([text(child.stdout).catch(() => ""), child.exited]);
    forget();
    const lines = output.trimEnd().split(/\r?\n/);
    if (exit.code === 0 && lines.length === symbols.length) return lines;
  }
  signal?.throwIfAborted();
  return [];
}
