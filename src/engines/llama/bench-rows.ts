import { failure, type Probe, type ProbeOutcome } from "../engine.ts";
import { benchSpelling } from "./arguments.ts";
import { coldRepeats } from "./bench-jobs.ts";
import type { BenchDialect } from "./dialect.ts";

export type BenchRow = Record<string, unknown>;

/** Four times the bandwidth of the fastest memory made. Beyond it, the work was not done. */
const IMPOSSIBLE_BYTES_PER_SECOND = 32e12;
/** A row has about 50 fields. A brace that stays open for longer began no row. */
const MAX_ROW_LINES = 1000;

/**
 * Makes a reader of llama-bench's stdout, line by line. It takes JSON lines, and the indented JSON
 * of `-o json` even when the list is never closed or library code prints between the rows.
 */
export function rowDecoder(): (line: string) => BenchRow | undefined {
  let open: string[] | null = null;
  return (line) => {
    const text = line.trim();
    if (text.startsWith("{") && text.endsWith("}")) return parseRow(text);
    if (text === "{") open = [];
    if (open && open.length > MAX_ROW_LINES) open = null;
    if (!open) return undefined;
    if (!text.startsWith("}")) open.push(text);
    // The brace after this last field gets its line break only when the next test has ended.
    if (!/^(}|"samples_ts".*\]$)/.test(text)) return undefined;
    const row = parseRow(`${open.join("")}}`);
    open = null;
    return row;
  };
}

/** The speeds in a row, once it is shown to be the measurement that was asked for. */
export function readRow(
  row: BenchRow,
  probe: Probe,
  dialect: BenchDialect,
  bytesPerToken: number,
): ProbeOutcome {
  for (const [field, asked] of Object.entries(expectedFields(probe, dialect))) {
    const ran = row[field];
    const same = typeof asked === "string" ? ran === asked : Number(ran) === Number(asked);
    if (ran === undefined || same) continue;
    const message = `llama-bench ran with ${field} ${JSON.stringify(ran)} when asked for ${asked}.`;
    return failure("setting", message);
  }
  const times: unknown[] = Array.isArray(row.samples_ns) ? row.samples_ns : [];
  const samples = times
    .slice(coldRepeats(probe, dialect))
    .map((elapsedNs) => (probe.tokens * 1e9) / Number(elapsedNs));
  const limit = probe.phase === "prompt" ? probe.tokens : 1;
  const sound = (speed: number): boolean =>
    speed > 0 && (speed / limit) * bytesPerToken < IMPOSSIBLE_BYTES_PER_SECOND;
  if (samples.length > 0 && samples.every(sound)) return { samples };
  return failure("crash", "llama-bench printed a speed that no hardware could reach, or none.");
}

function expectedFields(
  probe: Probe,
  dialect: BenchDialect,
): Record<string, string | number | boolean> {
  return {
    ...(probe.phase === "prompt" ? { n_prompt: probe.tokens, n_gen: 0 } : { n_gen: probe.tokens }),
    ...(dialect.flags.includes("-d") && { n_depth: probe.depth }),
    ...benchSpelling(probe, dialect).fields,
  };
}

function parseRow(text: string): BenchRow | undefined {
  try {
    // With no repeats, or a clock too coarse, the C library prints nan or inf.
    const row = JSON.parse(text.replace(/(?<=[:[,] ?)-?(nan|inf)\b/g, "null")) as BenchRow;
    return "samples_ns" in row ? row : undefined;
  } catch {
    return undefined;
  }
}
