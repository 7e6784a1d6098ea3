import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { analyse } from "../../src/features/profile/analysis/hotspots.ts";
import { importFile } from "../../src/features/profile/import/import.ts";
import { foldedText } from "../../src/features/profile/export/folded.ts";
import { pprofBytes } from "../../src/features/profile/export/pprof.ts";
import { speedscopeJson } from "../../src/features/profile/export/speedscope.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { openPage } from "../support/browser.ts";
import { tempFolder } from "../support/folders.ts";
import { need } from "../support/needs.ts";
import { INFERENCE, profileOf } from "./profiles.ts";

const SPEEDSCOPE = fileURLToPath(
  new URL("../../node_modules/speedscope/dist/release/", import.meta.url),
);

function written(name, content) {
  const path = join(tempFolder(), name);
  writeFileSync(path, content);
  return path;
}

// A recent Go compiles pprof when it is first used.
test("pprof reads the times, the callers and the tags", { timeout: 600_000 }, (context) => {
  need(context, spawnSync("go", ["version"]).status === 0, "needs go on PATH");
  const pprof = (profile, ...flags) => {
    const path = written("profile.pb.gz", pprofBytes(profile));
    const { status, stdout, stderr } = spawnSync("go", ["tool", "pprof", ...flags, path], {
      encoding: "utf8",
    });
    expect([status, stderr]).toEqual([0, ""]);
    return stdout;
  };
  const top = pprof(INFERENCE, "-top");
  expect(top).toMatch(/600ms +60\.00% .* ggml_vec_dot_q4_K_q8_K\n/);
  expect(top).toMatch(/ 0 +0% .* 820ms +82\.00% +decode\n/);
  expect(pprof(INFERENCE, "-top", "-tagfocus=role=attention")).toContain("150ms, 15.00% of 1000ms");
  const counted = profileOf([["main;ns::f<int>(char)", 7]]);
  expect(pprof(counted, "-top")).toMatch(/ 7 +100% .* ns::f<int>\(char\)\n/);
});

test("speedscope opens its format and the folded stacks", async (context) => {
  const json = speedscopeJson(INFERENCE, "A run");
  const schema = JSON.parse(readFileSync(join(SPEEDSCOPE, "file-format-schema.json"), "utf8"));
  expect(new Ajv({ strict: false }).validate(schema, JSON.parse(json))).toBe(true);
  for (const [name, content, shown] of [
    ["run.speedscope.json", json, "600.00ms (60%)"],
    ["run.folded", foldedText(INFERENCE), "600,000,000 (60%)"],
  ]) {
    const { page, problems } = await openPage(context, join(SPEEDSCOPE, "index.html"));
    await page.locator("input[type=file]").setInputFiles(written(name, content));
    await page.getByText("Sandwich").click();
    expect(await page.locator("tr", { hasText: "ggml_vec_dot_q4_K_q8_K" }).textContent()).toContain(
      shown,
    );
    expect(problems.filter((problem) => !problem.startsWith("file:"))).toEqual([]);
  }
});

test("folded stacks are merged across threads, and read back the same", async () => {
  const profile = profileOf([
    [["main", "f<[u8; 32]>\nx 9"], 3, { thread: "one" }],
    [["main", "f<[u8; 32]>\nx 9"], 4, { thread: "two" }],
    ["main", 1],
  ]);
  expect(foldedText(profile)).toBe("main 1\nmain;f<[u8: 32]> x 9 7\n");
  const read = await importFile(localTarget, written("stacks", foldedText(INFERENCE)));
  const shares = (one) =>
    Object.fromEntries(analyse(one).hotspots.map(({ name, self, total }) => [name, [self, total]]));
  expect(shares(read.profile)).toEqual(shares(INFERENCE));
});
