import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { findRun } from "../../src/index.ts";
import { saveRun } from "../../src/runs/save.ts";
import { tempFolder } from "../support/folders.ts";
import { storedRun } from "./stored.ts";

const tune = storedRun("tune-command");

beforeEach(() => {
  vi.stubEnv("LLAMATACH_HOME", tempFolder());
});

function file(content) {
  const path = join(tempFolder(), "run.json");
  writeFileSync(path, content);
  return path;
}

test("the published schema is the one that the code checks", () => {
  const made = execFileSync("npx", ["tsx", "scripts/write-schema.ts"], {
    encoding: "utf8",
    shell: process.platform === "win32",
  });
  expect(JSON.parse(readFileSync("schema/run.v1.json", "utf8"))).toEqual(JSON.parse(made));
});

test("a run's file reads the same with a BOM, CRLF or UTF-16", async () => {
  const text = `\uFEFF${JSON.stringify(tune, null, 2).replaceAll("\n", "\r\n")}`;
  const wide = Buffer.from(text, "utf16le");
  for (const content of [text, wide, Buffer.from(wide).swap16()])
    expect(await findRun(file(content))).toEqual(tune);
});

test.for([
  ["cut short", JSON.stringify(tune).slice(0, -9), /not whole JSON/],
  ["of a later format", JSON.stringify({ ...tune, format: 2 }), /format is 2/],
  [
    "with a bad field",
    JSON.stringify({ ...tune, workload: { ...tune.workload, ctx: "many" } }),
    /workload\.ctx/,
  ],
  ["that is not an object", "null", /not a run/],
])("a file %s is refused with the cause", async ([, content, cause]) => {
  await expect(findRun(file(content))).rejects.toThrow(cause);
});

test("a run is found by the start or the end of its id, and last is the newest finished one", async () => {
  await expect(findRun("last")).rejects.toThrow("No run has finished yet");
  await saveRun({ ...storedRun("bench"), id: "20260103-000000-cccc" });
  expect((await findRun("last")).kind).toBe("bench");
  await saveRun({ ...tune, id: "20260101-000000-aaaa" });
  await saveRun({ ...tune, id: "20260102-000000-bbbb" });
  const found = await Promise.all(["AAAA", "20260103", "last"].map((name) => findRun(name)));
  expect(found.map(({ id }) => id.slice(-4))).toEqual(["aaaa", "cccc", "cccc"]);
  await expect(findRun("2026")).rejects.toThrow(/3 runs match/);
});

test("of two runs that began in one second, last is the later", async () => {
  await saveRun({ ...tune, id: "20260101-000000-ffff", createdAt: "2026-01-01T00:00:00.100Z" });
  await saveRun({ ...tune, id: "20260101-000000-0000", createdAt: "2026-01-01T00:00:00.900Z" });
  expect((await findRun("last")).id).toBe("20260101-000000-0000");
});
