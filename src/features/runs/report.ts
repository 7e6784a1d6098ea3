import { paragraph, type Section, section } from "../../report/document/document.ts";
import { table } from "../../report/layout.ts";
import { speed } from "../../report/wording.ts";
import { counted } from "../../system/wording.ts";
import type { RunEntry, RunList } from "./runs.ts";
import { textName } from "../../runs/text-name.ts";

export function runsSection({ runs }: RunList): Section {
  if (runs.length === 0)
    return section(null, [paragraph("No run is stored. `llamatach tune MODEL` makes one.")]);
  const rows = runs.map((run) => [run.id, run.kind, subjectOf(run), outcomeOf(run)]);
  // A listing, since a table might break an id over two lines.
  const [heading, ...lines] = table([["Run", "Kind", "Of", "Tokens/s"], ...rows], "llsl");
  return section(null, [
    { type: "listing", heading, lines: lines.map((text) => ({ text })) },
    paragraph(`${counted(runs.length, "run")}. \`llamatach report RUN\` shows one.`),
  ]);
}

/** The target comes first, since the column may be cut short. */
function subjectOf({ target, subject }: RunEntry): string {
  return target === null ? subject : `${target}: ${subject}`;
}

/** Such as `pp512 1195, tg128 349.9`, so that no speed stands without its length or its text. */
function outcomeOf({ status, workload, pp, tg }: RunEntry): string {
  if (status !== "done") return status;
  if (!workload) return "-";
  const { text, promptTokens, genTokens, depth } = workload;
  const phases = [
    pp !== null && `pp${text ? "" : promptTokens} ${speed(pp)}`,
    tg !== null && `tg${text ? "" : genTokens} ${speed(tg)}`,
    text ? textName(text) : depth > 0 && `d${depth}`,
  ];
  return phases.filter(Boolean).join(", ");
}
