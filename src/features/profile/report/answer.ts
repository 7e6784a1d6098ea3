/** What `profile` prints: one screen, unless more is asked for. */

import { analyse } from "../stacks/hotspots.ts";
import { phasesOf } from "../stacks/selection.ts";
import { type ProfileRun, sampledOf } from "../record.ts";
import { fieldList, section } from "../../../report/document/document.ts";
import { terminalSections } from "../../../report/document/terminal.ts";
import type { Style } from "../../../report/layout.ts";
import { counterBlocks } from "./counters.ts";
import { memoryFields, siteTables } from "./memory.ts";
import { fallbackNote, headline, qualityField, roleColumns, subjectFields } from "./summary.ts";
import { functionTable, LEAST_CALL, roleTable, shareTable, treeListing } from "./tables.ts";

export interface AnswerOptions {
  style: Style;
  /** Adds the call tree: from the innermost functions outward, if `inverted`. */
  hierarchy?: boolean | undefined;
  inverted?: boolean | undefined;
  /** The rows of each table. Default: 10. */
  top?: number | undefined;
  by?: readonly ("total" | "thread" | "library")[] | undefined;
  /** The files that were written. */
  written?: readonly string[] | undefined;
}

const MOST = { functions: 10, roles: 5, sites: 4 } as const;

export function profileAnswer(run: ProfileRun, options: AnswerOptions): string {
  const { style, hierarchy, inverted, top, by = [], written = [] } = options;
  const most = top ?? MOST.functions;
  const sampled = sampledOf(run);
  // The run itself holds the leaders, and a large profile takes a while to go through.
  const full = sampled && (by.length > 0 || top !== undefined) ? analyse(sampled.shown) : null;
  const { hotspots } = full ?? run;
  const counters = run.counters.filter(
    ({ phase }) => !phase || run.phases?.includes(phase) !== false,
  );
  const blocks = [
    headline(run),
    sampled &&
      run.roles.some(({ name }) => name !== null) &&
      roleTable(roleColumns(run.roles, sampled.shown, phasesOf(sampled.shown)), {
        most: Math.max(top ?? 0, MOST.roles),
        bars: true,
      }),
    functionTable(hotspots, "self", most),
    by.includes("total") && functionTable(hotspots, "total", most),
    full && by.includes("thread") && shareTable("Thread", full.threads, most),
    full && by.includes("library") && shareTable("Library", full.libraries, most),
    sampled && hierarchy === true && treeListing(sampled.shown, LEAST_CALL, inverted),
    fallbackNote(run),
    ...counterBlocks(counters),
    ...siteTables(run, top ?? MOST.sites),
    { type: "warnings", warnings: run.warnings } as const,
    fieldList([
      ...subjectFields(run, sampled?.whole),
      ...memoryFields(run),
      qualityField(run),
      ["Wrote", written.join(", ")],
      ["Run", run.id],
    ]),
  ];
  return terminalSections([section(null, blocks)], style);
}
