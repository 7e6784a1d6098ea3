type Format = (value: number) => string;

export function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}

/** Prints a benchmark's figures, and remembers whether any missed its target. */
export class Targets {
  missed = false;

  note(label: string, text: string): void {
    console.log(`  ${label.padEnd(36)}${text}`);
  }

  atMost(label: string, value: number, limit: number, format: Format = String): void {
    this.#check(label, format(value), value <= limit, `at most ${format(limit)}`);
  }

  atLeast(label: string, value: number, limit: number, format: Format = String): void {
    this.#check(label, format(value), value >= limit, `at least ${format(limit)}`);
  }

  #check(label: string, text: string, met: boolean, target: string): void {
    this.missed ||= !met;
    this.note(label, `${text.padEnd(10)}${met ? "ok  " : "MISS"}  ${target}`);
  }
}
