/** The table of a tune's confirmed speeds. */
import { formatDuration } from "../../../system/units.ts";
import { requestSeconds, type Workload } from "../../../engines/engine.ts";
import type { Result } from "../../../runs/run.ts";
import type { TuneRun } from "../record.ts";
import { type Style, table, withHeading, wrap } from "../../../report/layout.ts";
import { baselineWon } from "./verdict.ts";
import { speed } from "../../../report/wording.ts";

export function speedLines(run: TuneRun, style: Style): string[] {
  // Speeds from an empty cache say nothing of a request at depth.
  const asked = run.winner.timed.depth === run.workload.depth ? run.workload : null;
  const row = (label: string, { pp, tg }: Result, workload: Workload | null = asked): string[] => [
    label,
    speed(pp.median),
    speed(tg.median),
    workload ? formatDuration(workload.promptTokens / pp.median) : "-",
    workload ? formatDuration(requestSeconds({ pp: pp.median, tg: tg.median }, workload)) : "-",
  ];
  const { baseline, winner, standard, workload } = run;
  const base = run.command ? "Yours" : "Defaults";
  const best = baselineWon(run) ? base : "Winner";
  const tool = standard?.measuredBy === winner.measuredBy ? "" : `${standard?.measuredBy} `;
  const atDepth = workload.depth > 0 && asked;
  const repeats =
    standard?.pp.median === winner.pp.median && standard.tg.median === winner.tg.median;
  const rows = [
    [
      `By ${winner.measuredBy}${atDepth ? `, at depth ${workload.depth}` : ""}`,
      "Prompt t/s",
      "Gen t/s",
      "1st token",
      "Request",
    ],
    ...(baseline && best !== base ? [row(base, baseline)] : []),
    row(best, winner),
    ...run.runnersUp.map((other) => row("Runner-up", other)),
    ...(standard && !repeats
      ? [row(`${best}, ${tool}pp512 tg128`, standard, standard.workload)]
      : []),
  ];
  return [...withHeading(table(rows, "lrrrr"), style), ...shortcuts(run).map(style.dim)];
}

/** Says so wherever a request's time was worked out from a shorter run. */
function shortcuts({ winner, baseline, workload }: TuneRun): string[] {
  const lengths = ({ promptTokens, genTokens, depth }: Workload): string =>
    `pp${promptTokens} and tg${genTokens}${depth === workload.depth ? "" : ` at depth ${depth}, not ${workload.depth}`}`;
  const [asked, own, base] = [workload, winner.timed, (baseline ?? winner).timed].map(lengths);
  if (own === asked && base === asked) return [];
  const timed =
    own === base
      ? `Timed on ${own}`
      : `The winner was timed on ${own}, and the slower baseline on ${base}`;
  const derived =
    winner.timed.depth === workload.depth ? " The times are worked out from those speeds." : "";
  return wrap(`${timed}.${derived}`);
}
