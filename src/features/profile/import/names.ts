/** One spelling for a function, whichever program printed it. */
import { type Frame, UNKNOWN } from "../data/profile.ts";

export const KERNEL = "[kernel]";

/** What compilers add to their copies of a function. */
const COPY = String.raw`\.(?:(?:isra|constprop|part|lto_priv|llvm|__uniq)\.\d+|cold(?:\.\d+)?|localalias)`;
const SUFFIX = new RegExp(
  String.raw`${COPY}(?=[.@]|$)| \[clone (?:${COPY})+\]| \((?:${COPY})+\)|@@?[A-Z]+(?:XX)?_[\d.]+$`,
  "g",
);
const RUST_HASH = /::h[\da-f]{16}$/;
const RUST_ESCAPE = /\$(SP|BP|RF|LT|GT|LP|RP|C|u[\da-f]{2,4})\$/g;
const RUST_SIGNS: Readonly<Record<string, string>> = {
  SP: "@",
  BP: "*",
  RF: "&",
  LT: "<",
  GT: ">",
  LP: "(",
  RP: ")",
  C: ",",
};
const KERNEL_FILE = /^\[+(?:guest\.)?kernel|^vmlinux|\.ko(?:\.[gx]z|\.zst)?$/;

export function withoutSuffixes(name: string): string {
  return name.replace(SUFFIX, "") || name;
}

/** `_$LT$a..B$u20$as$u20$C$GT$::f::h0123456789abcdef` is `<a::B as C>::f`. */
export function withoutRustEscapes(name: string): string {
  if (!RUST_HASH.test(name) && !/\$(?:LT|u20|u7b)\$/.test(name)) return name;
  return name
    .replace(RUST_HASH, "")
    .replace(/(?<=^|::)_(?=\$)/g, "")
    .replace(/(?<!\.)\.\.(?!\.)/g, "::")
    .replace(
      RUST_ESCAPE,
      (_, code: string) => RUST_SIGNS[code] ?? String.fromCharCode(parseInt(code.slice(1), 16)),
    );
}

/** `void a::f<int>(char) const` is `a::f<int>`, as perf prints it. */
export function withoutSignature(name: string): string {
  const call = withoutSuffixes(name).replace(/(?<=\))(?: const| volatile| &&?){1,3}$/, "");
  const open = openingBracket(call);
  if (open <= 0 || call[open - 1] === " " || call.endsWith("operator()")) return name;
  const bare = call.slice(0, open);
  // Only a template's result is spelled.
  return bare.endsWith(">") && !/\boperator\b|\bthunk\b/.test(bare) ? lastWord(bare) : bare;
}

/** The `(` that matches the `)` at the end of `text`, or -1. */
export function openingBracket(text: string): number {
  if (!text.endsWith(")")) return -1;
  for (let at = text.length - 1, depth = 0; at >= 0; at--) {
    if (text[at] === ")") depth++;
    else if (text[at] === "(" && --depth === 0) return at;
  }
  return -1;
}

function lastWord(text: string): string {
  for (let at = text.length - 1, depth = 0; at >= 0; at--) {
    const sign = text.charAt(at);
    if (">)]}".includes(sign)) depth++;
    else if ("<([{".includes(sign)) depth--;
    else if (sign === " " && depth === 0) return text.slice(at + 1);
  }
  return text;
}

export function libraryName(path: string): string | null {
  const name = path.slice(path.lastIndexOf("/") + 1).replace(/ \(deleted\)$/, "");
  if (name === "" || name === UNKNOWN || name === "unknown") return null;
  return KERNEL_FILE.test(name) ? KERNEL : name;
}

/** A symbol that is missing, or only an address, gives way to its library's name. */
export function frameOf(symbol: string, library: string | null): Frame {
  if (!/^(?:|\[unknown\]|\?{2,3}|0x[\da-f]+)$/i.test(symbol))
    return { name: symbol, library, known: true };
  const name = library?.startsWith("[") ? library : `[${library ?? "unknown"}]`;
  return { name, library, known: false };
}
