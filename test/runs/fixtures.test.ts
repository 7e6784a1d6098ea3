import { readdirSync } from "node:fs";
import * as v from "valibot";
import { expect, test, vi } from "vitest";
import { findRun, renderReport, report, runs } from "../../src/index.ts";
import { saveRun } from "../../src/runs/save.ts";
import { runSchema } from "../support/runs.ts";
import { expectValidRun } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { storedRun } from "./stored.ts";

const NAMES = readdirSync(new URL("../fixtures/runs", import.meta.url))
  .filter((name) => name.endsWith(".json"))
  .map((name) => name.slice(0, -".json".length));

const shapesOf = (schema) => schema.options?.flatMap(shapesOf) ?? [schema];

test("each shape of run in the schema has a stored run that later versions must open", () => {
  const shapes = shapesOf(runSchema);
  expect(shapes.length).toBeGreaterThanOrEqual(10);
  const lacking = shapes.filter((shape) => !NAMES.some((name) => v.is(shape, storedRun(name))));
  expect(lacking.map(({ entries }) => entries.kind.literal)).toEqual([]);
});

test.for(NAMES)("the schema describes every field of the stored %s", (name) => {
  const run = storedRun(name);
  expectValidRun(run);
  // Parsing drops the fields that the schema does not name.
  expect(v.parse(runSchema, run)).toEqual(run);
});

test.for(NAMES)("the stored %s opens whole, is listed and is reported", async (name) => {
  vi.stubEnv("LLAMATACH_HOME", tempFolder());
  const run = { ...storedRun(name), addedLater: { by: "another release" } };
  expectValidRun(run);
  await saveRun(run);
  expect(await findRun(run.id)).toEqual(run);
  const { id, kind, status } = run;
  expect((await runs()).runs).toMatchObject([{ id, kind, status }]);

  const found = await report(id, { hash: false, tune: false });
  expect(JSON.parse(renderReport(found, "json"))).toEqual(run);
  for (const format of ["terminal", "markdown", "html"]) {
    const text = renderReport(found, format).replace(/<script.*?<\/script>/gs, "");
    expect(text, format).toContain(id);
    expect(text, format).not.toMatch(/\b(undefined|NaN)\b|\[object /);
  }
});
