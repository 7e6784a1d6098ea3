import { mean, sum } from "simple-statistics";

/** What to assume before anything has been measured twice, and how many residuals it counts as. */
const PRIOR_DEVIATION = 0.04;
const PRIOR_WEIGHT = 3;

/** The standard deviation of one probe's log time, learnt as the search goes. */
export class Noise {
  readonly #tables = new Map<string, { squares: number; freedom: number }>();

  get deviation(): number {
    const tables = [...this.#tables.values()];
    const squares = PRIOR_WEIGHT * PRIOR_DEVIATION ** 2 + sum(tables.map((t) => t.squares));
    return Math.sqrt(squares / (PRIOR_WEIGHT + sum(tables.map((t) => t.freedom))));
  }

  /**
   * Learns from a table of log times, a row for each setting and a column for each round. What
   * neither the row nor the column explains is noise. A larger table replaces one of its name.
   */
  observe(name: string, rows: readonly (readonly number[])[]): void {
    const rounds = rows[0]?.length ?? 0;
    const freedom = (rows.length - 1) * (rounds - 1);
    if (rows.length < 2 || freedom < Math.max(1, this.#tables.get(name)?.freedom ?? 0)) return;
    const centred = rows.map((row) => row.map((value) => value - mean([...row])));
    const columns = Array.from({ length: rounds }, (_, round) =>
      centred.map((row) => row[round] ?? 0),
    );
    const squares = sum(columns.flatMap((column) => column.map((v) => (v - mean(column)) ** 2)));
    this.#tables.set(name, { squares, freedom });
  }
}
