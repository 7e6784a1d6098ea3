/** The rows of a comparison, what they leave open, and the gate's decision. */
import type { Gate, Judgement } from "../runs/gate/judgement.ts";
import type { Drift } from "../measure/stats/drift.ts";
import { MAX_RUNS } from "../measure/stats/gate.ts";
import type { Reason, Row } from "../measure/stats/row.ts";
import { figureValue, verdictWord } from "./figures.ts";
import { clip, fields, type Style, table, WIDTH, withHeading, wrap } from "./layout.ts";
import { ratioInterval, times } from "./wording.ts";

type Findings = Omit<Judgement, "warnings">;

/** A longer list of names says no more than their number. */
const MAX_NAMED = 6;
const MIN_NAME_WIDTH = 11;

export function rowLines(rows: readonly Row[], style: Style): string[] {
  const cells = rows.map((row) => [
    figureValue(row.base, row.unit),
    figureValue(row.other, row.unit),
    times(row.ratio),
    row.low === null ? "-" : ratioInterval(row).replace("95% interval ", ""),
    verdictWord(row),
  ]);
  const heading = ["Base", "New", "Ratio", "95% interval", "Verdict"];
  const [first = "", ...rest] = table([heading, ...cells], "rrrrl");
  const room = WIDTH - 2 - Math.max(first.length, ...rest.map((line) => line.length));
  const names = rows.map(({ name }) => clip(name, WIDTH));
  const fitting = names.filter((name) => name.length <= Math.max(room, MIN_NAME_WIDTH));
  const width = Math.max(0, ...fitting.map((name) => name.length));
  const body = names.flatMap((name, index) => {
    // A name that is too long gets a line of its own, since its end may be all that tells it apart.
    const alone = name.length > width;
    return [...(alone ? [name] : []), `${(alone ? "" : name).padEnd(width)}  ${rest[index]}`];
  });
  return withHeading([`${" ".repeat(width)}  ${first}`, ...body], style);
}

export function findingBlocks(findings: Findings, style: Style): string[][] {
  const { rows, differences, gate } = findings;
  const changes = differences.flatMap(({ name, base, other }) =>
    wrap(`${name}: ${base} -> ${other}`, "  ", "    "),
  );
  return [
    judgementNotes(rows).flatMap((note) => wrap(note)),
    changes.length > 0 ? [style.bold("What differs"), ...changes] : [],
    findings.drift.length > 0 ? fields([["Reference", driftLabel(findings.drift)]]) : [],
    gate ? wrap(gateSentence(gate, rows)).map(gate.passed ? style.good : style.bad) : [],
  ];
}

/** How to read the rows, and why some have no verdict. */
export function judgementNotes(rows: readonly Row[]): string[] {
  const metrics = (["higher", "lower"] as const).flatMap((better) => {
    const some = rows.filter((row) => row.unit === null && row.better === better);
    return some.length > 0 ? `For ${named(some)}, ${better} counts as better.` : [];
  });
  const reasons = [...new Set(rows.flatMap((row) => row.reason ?? []))];
  const doubts = reasons.map((reason) =>
    doubt(
      reason,
      rows.filter((row) => row.reason === reason),
    ),
  );
  const means = rows.some(({ low }) => low !== null) ? ["Base and New are geometric means."] : [];
  return [...means, ...metrics, ...doubts];
}

export function driftLabel(drift: readonly Drift[]): string {
  const parts = drift.map(({ name, ratio, moved }) => {
    return `${name} ${times(ratio)}${moved ? " (moved)" : ""}`;
  });
  return `The machine's own speed against then: ${parts.join(", ")}`;
}

export function gateSentence({ threshold, strict, passed }: Gate, rows: readonly Row[]): string {
  const limit = `${Number((threshold * 100).toPrecision(6))}%`;
  const regressed = rows.filter(({ outcome }) => outcome === "regressed");
  const undecided = rows.filter(({ outcome }) => outcome === "undecided");
  if (regressed.length > 0) return `Gate failed: ${named(regressed)} got worse by over ${limit}.`;
  if (!passed && (!strict || undecided.length === 0))
    return "Gate failed: part of the run failed, or was not measured.";
  if (undecided.length === 0) return `Gate passed: nothing got worse by over ${limit}.`;
  const open = `a loss of over ${limit} in ${named(undecided)} is neither shown nor ruled out`;
  return passed ? `Gate passed, but ${open}. --strict fails on that.` : `Gate failed: ${open}.`;
}

function doubt(reason: Reason, rows: readonly Row[]): string {
  const count = (runs: number | null): string =>
    (runs ?? 0) > MAX_RUNS ? `over ${MAX_RUNS}` : `${runs}`;
  const each =
    rows.length > MAX_NAMED
      ? `${count(Math.max(...rows.map(({ runsNeeded }) => runsNeeded ?? 0)))} for all ${named(rows)}`
      : rows.map(({ name, runsNeeded }) => `${count(runsNeeded)} for ${name}`).join(", ");
  return {
    "too-few-runs": `Too few runs to tell. The --runs that should do, on each side: ${each}.`,
    "many-figures": `Among this many figures, chance could explain a loss. The --runs that should settle it: ${each}.`,
    "one-process": `No interval for ${named(rows)}: the samples did not come from separate processes. \`llamatach bench\` starts one for each.`,
    "machine-moved":
      "Inconclusive: the machine's own speed has moved since the base was measured. Stop other work and measure again, or save a new baseline.",
    "other-machine":
      "Inconclusive: the two were measured on different machines, so the ratio says nothing of the software. Measure both on one.",
    "not-repeated": `Inconclusive: the loss in ${named(rows)} did not show when it was measured again.`,
  }[reason];
}

function named(rows: readonly Row[]): string {
  const names = [...new Set(rows.map(({ name }) => name))];
  return names.length > MAX_NAMED ? `${names.length} figures` : names.join(", ");
}
