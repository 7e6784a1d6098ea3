/** Shares, counts and lists in words, for messages at every level. */

const SHOWN_NAMES = 8;

/** A share above zero never reads as 0.0%. */
export function percent(share: number): string {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

export function wholePercent(share: number): string {
  return `${Math.round(100 * share)}%`;
}

/** With commas between the thousands, whatever the locale. */
export function grouped(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** For counts that may reach the thousands. */
export function countedMany(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
}

/** The first few, each once, and how many more there are. */
export function someOf(names: readonly string[]): string {
  const distinct = [...new Set(names)];
  const more = distinct.length > SHOWN_NAMES ? ` and ${distinct.length - SHOWN_NAMES} more` : "";
  return distinct.slice(0, SHOWN_NAMES).join(", ") + more;
}

/** The words of a command line. A switch is `true`, and a flag that is `false` or has no value is left out. */
export function flagWords(
  flags: Readonly<Record<string, string | number | boolean | null | undefined>>,
): string[] {
  return Object.entries(flags).flatMap(([flag, value]) => {
    if (value === undefined || value === null || value === false) return [];
    return value === true ? [flag] : [flag, String(value)];
  });
}
