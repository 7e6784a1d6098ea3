import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { compare, findRun, renderReport } from "../../src/index.ts";
import { expectValidRun } from "../cli/llamatach.ts";
import { storedRun } from "../runs/stored.ts";
import { tempFolder } from "../support/folders.ts";

process.env.LLAMATACH_HOME = tempFolder();
const FIXTURE = fileURLToPath(new URL("../fixtures/runs/microbench.json", import.meta.url));

test("a stored run is read whole, and reported in every format", async () => {
  const run = await findRun(FIXTURE);
  expectValidRun(run);
  expect(run).toEqual(storedRun("microbench"));
  for (const format of ["terminal", "markdown", "html"]) {
    const text = renderReport(run, format).replace(/<script[^]*?<\/script>/g, "");
    expect(text).toMatch(/891\.4 µs[^]*ggml_vec_dot_q4_K_q8_K/);
    expect(text).not.toMatch(/undefined|NaN|Infinity|\[object/);
  }
  expect(renderReport(run, "terminal")).not.toMatch(/^.{81}/m);
});

test("a stored run is compared kernel by kernel", async () => {
  const { rows, warnings } = await compare(FIXTURE, FIXTURE);
  expect(rows.map(({ name, ratio }) => [name, ratio])).toEqual([
    ["vec_dot/q4_0 512Ki", 1],
    ["vec_dot/q4_K 512Ki", 1],
    ["matvec/q4_0 4096x4096", 1],
  ]);
  // The run holds a warning of its own baseline's, which has no part in this.
  expect(JSON.stringify(warnings)).not.toContain("When main was measured");
});

test("a library's own names stay text on the page", () => {
  const hostile = JSON.stringify(storedRun("microbench")).replace(/q4_K|haswell/g, "<img src=x>");
  const page = renderReport(JSON.parse(hostile), "html");
  expect(page).toContain("img src=x");
  expect(page).not.toContain("<img");
});
