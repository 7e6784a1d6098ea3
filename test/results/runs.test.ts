import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BIN, llamatach } from "../cli/llamatach.ts";
import { storedRun } from "../runs/stored.ts";
import { onTerminal } from "../support/programs.ts";
import { benchRun, folderOf } from "./files.ts";

function stocked() {
  const cli = llamatach();
  const runs = [
    { ...benchRun(), status: "interrupted" },
    ...["tune-command", "bench", "run"].map((name) => storedRun(name)),
  ];
  folderOf(Object.fromEntries(runs.map((run) => [`runs/${run.id}.json`, run])), cli.home);
  return { ...cli, ids: runs.map(({ id }) => id), left: () => cli.stored().map(({ id }) => id) };
}

test("runs lists each one, newest first, and names a damaged file", async () => {
  const { home, run, json, ids } = stocked();
  folderOf({ "runs/20260101-000000-dead.json": "{" }, home);
  expect((await json("runs")).runs.map(({ id }) => id)).toEqual(ids.toReversed());
  const { stdout, stderr } = await run("runs");
  expect(stdout).toContain("20261225-130643-465d  tune   dense Q4_K_S  pp512 1195, tg128 349.9\n");
  expect(stdout).toMatch(/ interrupted$/m);
  expect(stderr).toBe("Skipped 20260101-000000-dead.json: It is not whole JSON.\n");
  expect((await json("runs", "remove", "dead")).removed).toEqual(["20260101-000000-dead"]);
});

test("results reads the store, and an empty one is no error", async () => {
  const { tables, skipped } = await stocked().json("results");
  expect([tables[0].rows.length, skipped]).toEqual([4, []]);
  expect((await llamatach().json("results")).tables).toEqual([]);
  expect((await llamatach().run("runs")).stdout).toContain("No run is stored");
});

test("one run goes when named, and several need --yes where there is no terminal", async () => {
  const { run, ids, left } = stocked();
  expect((await run("runs", "remove", "465D")).stdout).toBe(`Removed 1 run: ${ids[1]}.\n`);
  for (const many of [["--all"], ["--unfinished"], ["652c", "6c33"]]) {
    const { status, stderr } = await run("runs", "remove", many);
    expect([status, stderr]).toEqual([2, expect.stringContaining("--yes")]);
  }
  expect(left()).toHaveLength(3);
  await run("runs", "rm", "--unfinished", "--yes");
  expect(left()).toEqual(ids.slice(2));
  await run("runs", "remove", "--all", "-y");
  expect(left()).toEqual([]);
});

test.for([
  ["n\n", 4],
  ["y\n", 0],
])("on a terminal, the answer %j leaves %i runs", async ([answer, count], context) => {
  const { home, left } = stocked();
  const argv = [process.execPath, BIN, "runs", "remove", "--all"];
  const env = { ...process.env, LLAMATACH_HOME: home };
  const { status, screen } = await onTerminal(context, argv, { env }, "[y/N]", [answer]);
  expect([status, left().length]).toEqual([0, count]);
  expect(screen).toContain("Remove 4 runs for good");
});

test("a vague or wrong name removes nothing, and no file outside the store is touched", async () => {
  const { home, run, ids, left } = stocked();
  const outside = join(
    folderOf({ [`${ids[1]}.json`]: storedRun("tune-command") }),
    `${ids[1]}.json`,
  );
  folderOf({ "config.json": {} }, home);
  const wrong = [
    [],
    [""],
    ["2026"],
    ["last"],
    ["465d", "nope"],
    [outside],
    ["../config"],
    ["465d", "--all"],
  ];
  for (const names of wrong)
    expect((await run("runs", "remove", "--yes", names)).status, names.join()).toBe(2);
  symlinkSync(outside, join(home, "runs", "link.json"));
  expect((await run("runs", "remove", join(home, "runs", "link.json"))).status).toBe(0);
  expect([left(), existsSync(outside), existsSync(join(home, "config.json"))]).toEqual([
    ids,
    true,
    true,
  ]);
});
