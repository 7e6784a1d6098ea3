/** How the patterns of the role table meet a function's name. */

/** No pattern needs more of a name, and a longer one could make matching slow. */
const LONGEST_NAME = 300;

/** See `Rule.names`. */
export function patternOf(patterns: string): RegExp {
  const signs: Readonly<Record<string, string>> = {
    "*": ".*",
    "?": ".",
    "{": "(?:",
    "}": ")",
    ",": "|",
  };
  const sources = patterns
    .trim()
    .split(/\s+/)
    .map((pattern) => pattern.replace(/[*?{},.+[\]]/g, (sign) => signs[sign] ?? `\\${sign}`));
  // A start that is open needs no anchor, and would be slow if it were tried after each `::`.
  const anchored = sources.map((source) =>
    source.startsWith(".*")
      ? source.slice(2)
      : source.startsWith("^")
        ? source
        : `(?:^|::)${source}`,
  );
  return new RegExp(`(?:${anchored.join("|")})$`);
}

/**
 * A function's own name, since the types among its arguments say nothing of what it does:
 * `void ns::f<block_q4_0>(int) const [clone .isra.0]` is `ns::f`, and `<A as B>::f` is `A::f`.
 */
export function bareName(name: string): string {
  if (/^\w*$/.test(name)) return name.slice(0, LONGEST_NAME);
  const text = name.replaceAll("(anonymous namespace)::", "").replaceAll("->", "");
  let [bare, depth] = ["", 0];
  for (const piece of text.replace(/^<&?(?:mut )?([\w:]+)/, "$1<").split(/([<>()])/)) {
    if (piece === "<" || piece === "(") depth++;
    else if (piece === ">" || piece === ")") depth = Math.max(0, depth - 1);
    else if (depth === 0) bare += piece;
  }
  return (
    bare
      .slice(0, LONGEST_NAME)
      .replace(/ \[clone .*|@.*|::h[\da-f]{16}$| const\b/g, "")
      .replace(/\.(?:isra|constprop|part|cold|lto_priv|llvm|_omp_fn|omp_outlined|localalias).*/, "")
      // A closure is a part of the function that holds it.
      .replace(/::\{(?:\{closure\}|closure|lambda).*|::$/, "")
      .replace(/^(?!operator )(?:[\w:*&]+ )+(?=[\w:]+$)(?!new$|delete$)/, "")
  );
}
