/** Reads a number as a program wrote it, in any locale, and refuses to guess. */

type Span = readonly [start: number, end: number];

/** A match that may be a whole number, or a part of this longer one. */
class Doubtful {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

const PLAIN = /^\+?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
/** What may stand between the digits of one number. */
const JOIN = String.raw`(?:[.,_'’\u00a0\u2009\u202f]|[eE][+-]?)`;
const DIGITS_BEFORE = new RegExp(String.raw`(?:(?<!\S)-)?(?:\d${JOIN}?)*$`);
const DIGITS_AFTER = new RegExp(String.raw`^(?:${JOIN}?\d)+`);
const NUMBER_CHARS = 40;

/**
 * `[\d.]+` finds the 050.0 of 1,050.0. So a number goes on as far as its digits do, unless the
 * pattern itself spells the separator beside its group.
 */
export function wholeNumber(
  text: string,
  [start, end]: Span,
  match: Span,
  { source }: RegExp,
): string | Doubtful {
  const own = text.slice(start, end);
  const spelt = source.replace(/\[.*?\]/g, "").replaceAll("\\s", " ");
  const parts = (mark: string = ""): boolean =>
    /[^\da-z]/i.test(mark) && spelt.includes(mark === "." ? "\\." : mark);
  const startsAlone = start > match[0] && parts(text[start - 1]) && !/^0\d\d/.test(own);
  const before = startsAlone ? "" : text.slice(Math.max(0, start - NUMBER_CHARS), start);
  const rest = text.slice(end, end + NUMBER_CHARS);
  const after = end < match[1] && parts(rest[0]) && !/^ 0\d\d/.test(rest) ? "" : rest;

  const spacedBefore = /^\d{3}(?!\d)/.test(own) && /(?<![\w.,#:=])[1-9]\d? $/.exec(before);
  const spacedAfter = /^[1-9]\d?$/.test(own) && /^ \d{3}(?!\d)/.exec(after);
  if (spacedBefore || spacedAfter)
    return (spacedBefore ? spacedBefore[0] : "") + own + (spacedAfter ? spacedAfter[0] : "");

  const digits = DIGITS_BEFORE.exec(before)?.[0] ?? "";
  // The 512 of pp512,550.3 belongs to the name.
  const ofName = /[\p{L}_]$/u.test(before.slice(0, before.length - digits.length));
  const left = ofName ? digits.replace(/^\d+[,_]/, "") : digits;
  const right = DIGITS_AFTER.exec(after)?.[0] ?? "";
  const longer = left + own + right;
  if (!(left + right).includes(",")) return longer;
  // Commas that fit no number part the fields of a table.
  if (!PLAIN.test(plainForm(longer).replace(/^-/, "")))
    return left.replace(/.*,/, "") + own + right.replace(/,.*/, "");
  const asLikelyTwo =
    /^\d{3},[1-9]\d\d\.\d+$/.test(longer) || (right.startsWith(",") && own.includes("."));
  return asLikelyTwo ? new Doubtful(longer) : longer;
}

export function numberOf(found: unknown): number | { problem: string } {
  if (found instanceof Doubtful) {
    return {
      problem: `it is in "${found.text}", where the comma may part two numbers. Put the comma in the pattern`,
    };
  }
  const shown = JSON.stringify(found).slice(0, 60);
  const text = typeof found === "string" ? found.trim().replace(/[.,]$/, "") : shown;
  if (/^[1-9]\d{0,2} \d{3}/.test(text)) {
    return { problem: `it is ${shown}, where the space may mark thousands or part two numbers` };
  }
  if (/^[1-9]\d{0,2},\d{3}$/.test(text)) {
    return { problem: `it is ${shown}, where the comma may mark thousands or decimals` };
  }
  const plain = plainForm(text);
  const value = PLAIN.test(plain) ? Number(plain) : NaN;
  return value > 0 && Number.isFinite(value)
    ? value
    : { problem: `it is ${shown}, not a number above zero` };
}

/** Without the marks of thousands, and with a decimal point. */
function plainForm(written: string): string {
  const text = written.replace(/(?<=\d)[_'’\u00a0\u2009\u202f](?=\d{3}(?!\d))/g, "");
  return /^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(text)
    ? text.replaceAll(",", "")
    : text.replace(
        /^([1-9]\d{0,2}(?:\.\d{3})+|\d+),(?=\d+$)/,
        (_, whole: string) => `${whole.replaceAll(".", "")}.`,
      );
}
