import { readdirSync } from "node:fs";
import * as v from "valibot";
import { replayRecording } from "../../src/features/doctor/self-check/replay.ts";
import { selfCheckSchema } from "../../src/features/doctor/self-check/schema.ts";
import { decodeText, jsonObject } from "../../src/system/text-file.ts";
import { renderReport } from "../../src/features/report/render.ts";
import { pairBetween, judge } from "../../src/runs/gate/judge.ts";
import { type AnyRun, comparableMeasurements, KINDS } from "../../src/features/runs/kind.ts";
import { parseRecord } from "../../src/runs/parse.ts";
import { Unreadable } from "../../src/runs/unreadable.ts";
import { firstLine, requestLine } from "../../src/runs/watch-file.ts";
import { BENCH_ROWS } from "./engines.ts";
import { checkFigures, FIXTURES, fixtures, type Parsers, seedsOf } from "./parser.ts";
import { STORED } from "./profiles.ts";
import { figuresOf } from "../../src/runs/gate/options.ts";

/** These are redacted first, which takes many times as long as all else, so they take turns. */
const POSTED = ["markdown", "html", "dyno"] as const;
const POSTED_EVERY = 16;
const NO_NUMBER = /NaN|Infinity|undefined|\[object /;

/** With its long lists of objects cut to their first two. */
function shortened(file: Buffer): Buffer {
  const shorten = (key: string, value: unknown): unknown => {
    if (key === "profile" && typeof value === "object" && value && "numbers" in value)
      return STORED;
    return Array.isArray(value) && typeof value[0] === "object" ? value.slice(0, 2) : value;
  };
  return Buffer.from(JSON.stringify(JSON.parse(file.toString(), shorten)));
}

function recordIn(input: Buffer): AnyRun | null {
  try {
    return parseRecord(decodeText(Buffer.from(input)), KINDS);
  } catch (error) {
    // Whoever read the file adds its name, and makes an `InputError` of this.
    if (error instanceof Unreadable) return null;
    throw error;
  }
}

/** Reads it, shows it, and compares it with itself. */
function read(input: Buffer, turn: number): unknown {
  const run = recordIn(input);
  if (!run) return null;
  const format = POSTED[turn % POSTED_EVERY] ?? "terminal";
  const report = renderReport(run, format, { shell: "posix" }).replace(/<script[^]*<\/script>/, "");
  const at = NO_NUMBER.test(input.toString()) ? -1 : report.search(NO_NUMBER);
  if (at >= 0) {
    const shown = report.slice(Math.max(0, at - 30), at + 20).replace(/\s+/g, " ");
    throw new Error(`Misread: the ${format} report of a ${run.kind} says "${shown}"`);
  }
  const [subjects] = figuresOf(run, KINDS);
  const side = { subjects, reference: [] };
  const { rows } = judge([pairBetween(side, side)], { threshold: 0.05, strict: true });
  checkFigures(rows, "a comparison");
  return comparableMeasurements(run).map(({ pp, tg, workload }) => [
    pp?.median,
    tg?.median,
    workload,
  ]);
}

const STORED_RUNS = readdirSync(new URL("runs/", FIXTURES))
  .filter((name) => name.endsWith(".json"))
  .sort()
  .map((name) => `runs/${name}`);
const RUNS_OF_EACH_KIND = fixtures(...STORED_RUNS).map(shortened);
const [TUNE] = fixtures("runs/tune-command.json").map(recordIn);
const ROWS = BENCH_ROWS.slice(0, 2);
const COLUMNS = Object.keys(ROWS[0] ?? {}).filter((name) => !name.startsWith("samples_"));
const CSV = [COLUMNS, ...ROWS.map((row) => COLUMNS.map((name) => `"${String(row[name])}"`))];

const SQL = CSV.slice(1).map((values) => {
  const quoted = values.join(", ").replaceAll('"', "'");
  return `INSERT INTO llama_bench (${COLUMNS.join(", ")}) VALUES (${quoted});`;
});

/** The file of a watch that was killed: a request a line, and no end. */
const { requests, ...WATCHED } = JSON.parse(String(fixtures("runs/watch.json")[0]));
const GROWING = firstLine(WATCHED) + requests.slice(0, 2).map(requestLine).join("");

/** With its first trial of each kind, and the start of each list in it. */
const SELF_CHECK = JSON.parse(
  String(fixtures("self-checks/linux-cpu-v0.4.0.json")[0]),
  (key, one) => {
    if (/^(checks|loads|probes|refusals|tensors)$/.test(key)) return one.slice(0, 1);
    return Array.isArray(one) ? one.slice(0, 40) : one;
  },
);

export const RUNS: Parsers = {
  "self-check": {
    form: "json",
    seeds: seedsOf(SELF_CHECK),
    async read(input) {
      const { success, output } = v.safeParse(selfCheckSchema, jsonObject(String(input)));
      return success ? replayRecording(output.recording) : null;
    },
  },
  "stored-run": { form: "json", seeds: RUNS_OF_EACH_KIND, read },
  "growing-watch": { form: "text", seeds: [Buffer.from(GROWING)], read },
  "llama-dyno": {
    form: "json",
    seeds: [shortened(Buffer.from(renderReport(TUNE as AnyRun, "dyno")))],
    read,
  },
  "llama-bench": {
    form: "text",
    seeds: [
      JSON.stringify(ROWS, null, 1),
      ROWS.map((row) => JSON.stringify(row)).join("\n"),
      CSV.join("\n"),
    ].map((text) => Buffer.from(text)),
    read,
  },
  "llama-bench-sql": { form: "text", seeds: [Buffer.from(SQL.join("\n"))], read },
  "pasted-tables": {
    form: "text",
    seeds: fixtures(
      ...["markdown.md", "thread.md", "table-batched.jsonl", "table-sweep.md"].map(
        (name) => `tables/${name}`,
      ),
    ),
    read,
  },
};
