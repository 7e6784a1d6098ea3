/** A store as llamatach 0.1.0 left it. Each file is one that it wrote, with its paths shortened. */
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeEach, expect, test, vi } from "vitest";
import {
  addTarget,
  compare,
  config,
  findRun,
  renderReport,
  report,
  runs,
  targets,
} from "../../src/index.ts";
import { REPORT_FORMATS } from "../../src/report/formats.ts";
import { findBaseline } from "../support/runs.ts";
import { llamatach } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { storedRun } from "./stored.ts";

const FIXTURES = fileURLToPath(new URL("../fixtures", import.meta.url));
const read = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));

/** What 0.1.0 made of each: the rows of its comparison with itself, or the code of the refusal. */
const COMPARED = {
  bench: 4,
  "bench-failed": "run-unfinished",
  "bench-gated": 2,
  commands: 4,
  "commands-failed": "run-unfinished",
  doctor: "nothing-to-compare",
  lab: "nothing-to-compare",
  microbench: 3,
  mix: 1,
  profile: 23,
  run: "nothing-to-compare",
  "tune-command": 2,
  "tune-embedded": 2,
  "tune-failed": "run-unfinished",
  "tune-interrupted": "run-unfinished",
};
const RUNS = Object.keys(COMPARED);

function fillStore(home) {
  cpSync(join(FIXTURES, "store"), home, { recursive: true });
  for (const name of RUNS)
    cpSync(
      join(FIXTURES, "runs", `${name}.json`),
      join(home, "runs", `${storedRun(name).id}.json`),
    );
  return home;
}

let home;
beforeEach(() => {
  home = fillStore(tempFolder());
  vi.stubEnv("LLAMATACH_HOME", home);
});

async function expectEveryReport(name, stored) {
  const found = await report(name, { hash: false, tune: false });
  expect(JSON.parse(renderReport(found, "json"))).toStrictEqual(stored);
  // llama-dyno's report holds only a model's speeds.
  const hasSpeeds = stored.status === "done" && ["tune", "bench"].includes(stored.kind);
  const refused = hasSpeeds ? [] : ["dyno"];
  const refusal = expect.objectContaining({ code: "run-has-no-winner" });
  for (const format of refused) expect(() => renderReport(found, format)).toThrow(refusal);
  for (const format of REPORT_FORMATS.filter((one) => !refused.includes(one))) {
    const text = renderReport(found, format).replace(/<script.*?<\/script>/gs, "");
    expect(text, format).toContain(format === "dyno" ? "median_tg_tokens_per_sec" : stored.id);
    expect(text, format).not.toMatch(/\b(undefined|NaN)\b|\[object /);
  }
}

const rowsAgainstItself = (name) =>
  compare(name, name).then(
    ({ rows }) => rows.length,
    ({ code }) => code,
  );

test("`runs` lists every run, and skips none", async () => {
  const listed = await runs();
  const expected = RUNS.map(storedRun).map(({ id, kind, status }) => ({ id, kind, status }));
  expect(listed.skipped).toEqual([]);
  expect(listed.runs).toMatchObject(expected.sort((a, b) => b.id.localeCompare(a.id)));
});

test.for(RUNS)("the run %s opens whole, is reported, and is compared as before", async (name) => {
  const stored = storedRun(name);
  expect(await findRun(stored.id)).toStrictEqual(stored);
  await expectEveryReport(stored.id, stored);
  expect(await rowsAgainstItself(stored.id)).toBe(COMPARED[name]);
});

test.for(readdirSync(join(FIXTURES, "store/baselines")))(
  "the baseline in %s opens whole, is reported, and is compared",
  async (file) => {
    const stored = read(home, "baselines", file);
    const name = decodeURIComponent(file).replace(/\.json$/, "");
    expect(await findBaseline(name)).toStrictEqual(stored);
    await expectEveryReport(name, stored);
    expect(await rowsAgainstItself(name)).toBe(2);
  },
);

test("a gated bench gets the same verdicts from its baseline as when it was measured", async () => {
  const { id, rows, drift } = storedRun("bench-gated");
  const close = (_, value) => (typeof value === "number" ? Number(value.toPrecision(9)) : value);
  const rounded = (value) => JSON.parse(JSON.stringify(value, close));
  const compared = await compare("main", id);
  expect(rounded(compared)).toMatchObject(rounded({ rows, drift }));
  // 0.1.0 called it passed, though its rows are undecided.
  await expect(compare("main", id, { failOnRegression: true })).rejects.toThrow(/too few runs/);
});

test("a new bench takes an old baseline as --baseline", async () => {
  const cli = llamatach();
  fillStore(cli.home);
  const flags = ["--runs", "2", "--baseline", "feature/sleep"];
  const { against, rows } = await cli.json("bench", "--command", "sleep 0.02", flags);
  expect(against.id).toBe(read(cli.home, "baselines", "feature%2Fsleep.json").id);
  expect(rows.map(({ name }) => name)).toContain("wall time");
});

test("settings.json gives its repository and targets, and keeps them through a change", async () => {
  const stored = read(home, "settings.json");
  expect((await config()).repo).toBe("example/results");
  expect((await targets()).targets).toStrictEqual(stored.targets);
  await config({ repo: "example/other" });
  await addTarget("new", "me@new-box");
  expect(read(home, "settings.json")).toStrictEqual({
    repo: "example/other",
    targets: [...stored.targets, { name: "new", destination: "me@new-box", path: [] }],
  });
});
