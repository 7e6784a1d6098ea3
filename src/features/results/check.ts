/** What `results --check` holds against each file of a results repository. */
import { fastest, type Measurement } from "../../runs/measurement.ts";
import type { FORMAT } from "../../runs/run.ts";
import { leaksIn } from "./leaks.ts";
import type { Problem, Scanned } from "./scan.ts";
import { shownMeasurements } from "./tables.ts";

export interface ResultsCheck {
  format: typeof FORMAT;
  kind: "results-check";
  files: number;
  /** A file may have several. */
  problems: Problem[];
}

export class Checker {
  /** The first file under each of the marks of a run. */
  readonly #firsts = new Map<string, string>();

  problemsOf(scanned: Scanned): Problem[] {
    const { file, text, run } = scanned;
    const shown = shownMeasurements(scanned);
    const problems = Array.isArray(shown) ? [] : [shown];
    const damage = run.warnings.find(({ id }) => id === "damaged-rows");
    if (damage) problems.push({ file, reason: "unreadable", message: damage.message });
    const first = this.#earlierCopy(scanned, Array.isArray(shown) ? shown : []);
    if (first)
      problems.push({ file, reason: "duplicate", message: `It is the same run as ${first}.` });
    const leaks = leaksIn(text);
    if (leaks) problems.push({ file, reason: "private", message: leaks });
    return problems;
  }

  /** In another format or under another id, a run keeps its time, its devices and its speeds. */
  #earlierCopy({ file, run }: Scanned, measurements: Measurement[]): string | undefined {
    const best = fastest(measurements);
    const figures = best && [run.createdAt, best.gpusUsed, best.pp?.median, best.tg?.median];
    const marks = figures ? [run.id, JSON.stringify(figures)] : [run.id];
    const first = marks.map((mark) => this.#firsts.get(mark)).find(Boolean);
    for (const mark of marks) this.#firsts.set(mark, first ?? file);
    return first;
  }
}
