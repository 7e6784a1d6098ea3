import { describe, expect, test } from "vitest";
import { readRow, rowDecoder } from "../../src/engines/llama/bench-rows.ts";
import { readBenchDialect } from "../../src/engines/llama/dialect.ts";
import { sample } from "../support/needs.ts";
import { benchDialect, LINE_ENDS, probe, readText } from "./setup.ts";

const BYTES_PER_TOKEN = 800_000;

function rowsOf(text) {
  return text.split("\n").map(rowDecoder()).filter(Boolean);
}

describe.for(LINE_ENDS)("sample rows with %s", ([, end]) => {
  const text = (context, name) => readText(sample(context, `engines/${name}`), end);

  test("ik_llama.cpp: a prompt, generation, and generation at depth", (context) => {
    const ik = readBenchDialect(text(context, "ik-help.txt"));
    const settings = { ngl: 999, threads: 2, threadsBatch: 2, fmoe: true, rtr: true, amb: 256 };
    const probes = [
      probe("prompt", settings, { tokens: 64 }),
      probe("generation", settings, { tokens: 16 }),
      probe("generation", settings, { tokens: 16, depth: 64 }),
    ];
    const rows = rowsOf(text(context, "ik-moe.out"));
    const outcomes = rows.map((row, index) => readRow(row, probes[index], ik, BYTES_PER_TOKEN));
    // The first of the three repeats is the warm-up.
    expect(outcomes.map(({ samples }) => samples.map(Math.round))).toEqual([
      [6443, 6150],
      [1918, 1877],
      [1950, 1721],
    ]);
  });

  test("a row is whole before its closing brace, and a list need not be closed", (context) => {
    const unclosed = text(context, "ik-bad-cache.out");
    expect(rowsOf(unclosed)).toMatchObject([{ n_prompt: 16, samples_ns: [735259] }]);
    expect(rowsOf(unclosed.slice(0, unclosed.lastIndexOf("}")))).toHaveLength(1);
  });

  test("what library code prints between rows is passed over", (context) => {
    const noisy = text(context, "ik-moe.out").replaceAll("  },", `  }=== Repacked {9}${end},`);
    expect(rowsOf(noisy)).toHaveLength(3);
  });

  test("v0.4.0: the row before a failure is good", (context) => {
    const dialect = readBenchDialect(text(context, "v0.4.0-help.txt"));
    const [row, ...rest] = rowsOf(text(context, "v0.4.0-fails-midway.out"));
    const asked = probe("prompt", { ngl: -1, fa: false, threadsBatch: 2 }, { tokens: 16 });
    expect(readRow(row, asked, dialect, BYTES_PER_TOKEN).samples.map(Math.round)).toEqual([
      18350, 20498,
    ]);
    expect(rest).toEqual([]);
  });
});

const read = (row) => readRow(row, probe("generation"), benchDialect("9222"), BYTES_PER_TOKEN);

test.for([{ flash_attn: false }, { flash_attn: -1 }, { type_k: "q8_0" }, { n_gen: 9 }])(
  "a row that ran with %o is not what was asked for",
  (field) => {
    expect(read({ samples_ns: [1e6], ...field }).failure.kind).toBe("setting");
  },
);

test.for([[[]], [[0]], [[8]], [[1e6, null]]])("%j nanoseconds is no measurement", ([times]) => {
  expect(read({ samples_ns: times }).failure.kind).toBe("crash");
});

test("the nan of a row without repeats is read", () => {
  expect(rowsOf('{"avg_ts": -nan, "samples_ns": [  ]}')).toEqual([
    { avg_ts: null, samples_ns: [] },
  ]);
});
