/** What a report says, apart from its format. Every string in it is plain text. */
import type { Warning } from "../../system/events.ts";
import type { Html } from "../markup.ts";

export interface Document {
  title: string;
  subtitle: string;
  /** The answer comes first. */
  sections: Section[];
}

export interface Section {
  /** `null` for the answer. */
  title: string | null;
  /** Markdown folds it away, at the end. */
  detail?: boolean;
  /** For the `link` of a table's row. */
  id?: string;
  blocks: Block[];
}

/** A terminal leaves no blank line above a block that is `attached`. */
export type Block = Content & { attached?: boolean };

type Content =
  | { type: "lead" | "text" | "note"; text: string; tone?: Tone }
  // A page wraps text itself, so it takes `unbroken` where there is one.
  | { type: "code"; language: string; lines: string[]; unbroken?: string[] }
  | { type: "warnings"; warnings: readonly Warning[] }
  | { type: "fields"; rows: [label: string, value: string][] }
  | Table
  | Listing
  // Only a page shows these, so the other blocks must hold their numbers too.
  | Shares
  | Picture
  | { type: "figures"; figures: Figure[] }
  | { type: "charts"; charts: Chart[] };

export type Tone = "plain" | "good" | "bad" | "accent" | "warn";

export interface Table {
  type: "table";
  /** A terminal leaves out a heading whose cells are all empty. */
  heading: string[];
  /**
   * An `l` or an `r` for each column. A terminal wraps an `l` that is too long, shortens an `s`, and
   * keeps a `w`, which must come first, whole on a line of its own.
   */
  align: string;
  /** A page shades a row from the left by its `bar`, from 0 to 1, and links it to a section's `id`. */
  rows: { cells: string[]; tone?: Tone; bar?: number; link?: string }[];
}

/** Lines whose spaces matter, such as assembly or a tree. They are never wrapped. */
export interface Listing {
  type: "listing";
  heading?: string;
  /** A page shades a line by its `heat`, from 0 to 1. */
  lines: { text: string; tone?: Tone; heat?: number }[];
}

/** Stacked bars that each make up a whole, with a legend. */
export interface Shares {
  type: "shares";
  title: string;
  caption: string;
  axisLabel: string;
  /** A class's place in this list gives its colour, unless it has a `#rrggbb` of its own. */
  classes: { label: string; colour?: string }[];
  /** A share from 0 to 1 for each class. */
  rows: { label: string; shares: number[] }[];
}

/** Any other drawing. `css` and `script` are our own text, never a user's, and a page has each once. */
export interface Picture {
  type: "picture";
  markup: Html;
  css?: string;
  script?: string;
}

export interface Figure {
  label: string;
  value: string;
  detail: string;
  tone?: Tone;
}

/** Rows of marks along one horizontal axis. */
export interface Chart {
  title: string;
  caption: string;
  /** The labels of the two axes. */
  rowsLabel: string;
  axisLabel: string;
  /** Bars start at 0 on a `linear` axis and at 1 on a `ratio` one. `range` has no bars. */
  scale: "linear" | "ratio" | "range";
  rows: ChartRow[];
  legend: { mark: "bar" | "dot" | "tick" | "interval"; tone: Tone; label: string }[];
}

export interface ChartRow {
  label: string;
  /** The row's value in words, or why it has none. */
  text: string;
  tone: Tone;
  /** Laid end to end. */
  bars?: { value: number; tone: Tone }[];
  dots?: readonly number[];
  tick?: number | null;
  interval?: [low: number, high: number] | null;
}

const PICTURES: readonly Block["type"][] = ["figures", "charts", "shares", "picture"];

export type Absent = false | null | undefined;

/** Leaves out blocks that are absent or empty. A section with none left is not shown. */
export function section(title: string | null, blocks: readonly (Block | Absent | "")[]): Section {
  return { title, blocks: blocks.flatMap((block) => (block && !isEmpty(block) ? block : [])) };
}

export function detail(title: string, blocks: readonly (Block | Absent | "")[]): Section {
  return { ...section(title, blocks), detail: true };
}

/** The sentence that answers the question, in bold. */
export function lead(text: string | Absent, tone: Tone = "plain"): Block | null {
  return text ? { type: "lead", text, tone } : null;
}

export function paragraph(text: string | Absent, tone: Tone = "plain"): Block | null {
  return text ? { type: "text", text, tone } : null;
}

/** An aside, which is dimmed. */
export function note(text: string | Absent): Block | null {
  return text ? { type: "note", text } : null;
}

export function warningList(warnings: readonly Warning[]): Block {
  return { type: "warnings", warnings };
}

/** A table whose rows have no tone, bar or link. */
export function plainTable(heading: string[], align: string, rows: readonly string[][]): Block {
  return { type: "table", heading, align, rows: rows.map((cells) => ({ cells })) };
}

export function attached(block: Block | Absent): Block | null {
  return block ? { ...block, attached: true } : null;
}

/** A row without a value is left out. */
export function fieldList(rows: readonly [label: string, value: string | Absent][]): Block {
  return {
    type: "fields",
    rows: rows.flatMap(([label, value]) => (value ? [[label, value]] : [])),
  };
}

export function chartList(charts: readonly Chart[]): Block {
  return { type: "charts", charts: charts.filter(({ rows }) => rows.length > 0) };
}

/** Those parts that are present, with commas between. */
export function listed(parts: readonly (string | Absent)[]): string {
  return parts.filter(Boolean).join(", ");
}

/** The sections that have something to show in a format with no pictures. */
export function textSections({ sections }: Pick<Document, "sections">): Section[] {
  return sections
    .map((one) => ({
      ...one,
      blocks: one.blocks.filter(({ type }) => !PICTURES.includes(type)),
    }))
    .filter(({ blocks }) => blocks.length > 0);
}

function isEmpty(block: Block): boolean {
  return Object.values(block).some((value) => Array.isArray(value) && value.length === 0);
}
