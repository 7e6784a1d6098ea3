import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test, vi } from "vitest";
import { replayOf } from "../../src/features/bench/replay.ts";
import { compare } from "../../src/features/compare/compare.ts";
import { dynoReport } from "../../src/features/report/dyno.ts";
import { tableTitle } from "../../src/features/results/report/labels.ts";
import { results } from "../../src/features/results/results.ts";
import { sharedFileOf } from "../../src/features/share/shared-file.ts";
import { storedRun } from "../runs/stored.ts";
import { tempFolder } from "../support/folders.ts";

vi.stubEnv("LLAMATACH_HOME", tempFolder());

const CODE = { name: "code", version: "1", requests: 4, room: 4096, scale: 1 };
const random = storedRun("bench");
const benchOf = (text, lengths = {}) => ({
  ...random,
  workload: { ...random.workload, ...lengths, text: { ...CODE, ...text } },
});
const tune = storedRun("tune-embedded");
const { workload } = benchOf({});
const tuneOfText = { ...tune, workload, winner: { ...tune.winner, timed: workload } };

function saved(run, folder = tempFolder(), name = "run") {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `${name}.json`), JSON.stringify(run));
  return join(folder, `${name}.json`);
}

test("one text is compared with itself, whatever its mean lengths, its unused room and its path", async () => {
  const other = benchOf({ room: 8192, path: "/b" }, { promptTokens: 77, genTokens: 33 });
  const { rows } = await compare(saved(benchOf({})), saved(other));
  expect(rows.map(({ name }) => name.replace(/ #\d$/, ""))).toEqual(
    expect.arrayContaining(["pp code v1", "tg code v1"]),
  );
});

test.for([
  ["random tokens of its lengths", random],
  ["another text", benchOf({ name: "chat" })],
  ["another version", benchOf({ version: "2" })],
  ["a shorter form", benchOf({ scale: 0.5 })],
  ["a form cut to its room", benchOf({ cut: true, room: 512 })],
  ["a tune's rounds", tuneOfText],
])("a text is not compared with %s", async ([, other]) => {
  await expect(compare(saved(benchOf({})), saved(other))).rejects.toThrow("The workloads differ");
});

test("each text has a table of its own", async () => {
  const dir = tempFolder();
  const runs = [benchOf({}), benchOf({}, { genTokens: 9 }), benchOf({ name: "chat" }), tuneOfText];
  runs.forEach((run, at) => saved({ ...run, id: `run-${at}` }, dir, `run-${at}`));
  const titles = (await results({ dir })).tables.map(tableTitle);
  const rounds = tune.winner.tg.samples.length;
  expect(titles.filter((title) => !title.startsWith("pp")).sort()).toEqual([
    "chat v1",
    "code v1",
    `code v1 in ${rounds} tune rounds`,
  ]);
});

test("llama-dyno's format takes no text, and a shared run does not name the user's file", () => {
  const own = benchOf({ name: "file", path: "/srv/acme/merger-plans.jsonl" });
  expect(() => dynoReport(own)).toThrow("timed only on text");
  expect(sharedFileOf(own, "llamatach").content).not.toMatch(/acme|merger/);
});

test("a tune from before drafting was a setting is replayed with its command's drafter", () => {
  const old = storedRun("tune-command");
  const argv = [...old.command.argv, "--spec-type", "draft-simple", "-md", "small.gguf"];
  const { settings } = replayOf(
    { ...old, command: { ...old.command, argv, directory: "/m" } },
    null,
  );
  expect(settings.drafting).toEqual([{ kind: "draft-simple", file: resolve("/m/small.gguf") }]);
  expect(replayOf(old, null).settings.drafting).toBeUndefined();
});
