import { chmodSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { quote } from "shlex";
import { expect, test } from "vitest";
import { sharedFileOf } from "../../src/features/share/shared-file.ts";
import { redact, renderReport } from "../../src/index.ts";
import { runPath, saveRun } from "../../src/runs/save.ts";
import { llamatach } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { storedRun } from "./stored.ts";

process.env.LLAMATACH_HOME = tempFolder();

/** Each has this in it, so that any part that is left over can be found. */
const MARK = "zq7x";
const secret = fc
  .stringMatching(/^[A-Za-z\d][\w!#%+./:=@ -]{3,12}$/)
  .map((text) => `${MARK}${text}${MARK}`);
const variable = fc.stringMatching(/^X[A-Za-z\d_]{0,12}$/);
const flag = fc.stringMatching(/^--x[a-z]{1,8}$/);

/** The ways to give a program a variable. */
const assignments = fc
  .tuple(variable, secret, fc.nat(3))
  .map(
    ([name, value, way]) =>
      [
        [`${name}=${value}`],
        ["env", "-i", `${name}=${value}`],
        ["sh", "-c", `cd x && ${name}=${quote(value)} prog`],
        ["bash", "-c", `export ${name}="${value}"; prog`],
      ][way],
  );

const freeValues = fc
  .tuple(flag, secret, fc.nat(7))
  .map(
    ([name, value, way]) =>
      [
        [name, value],
        [`${name}=${value}`],
        [`-p${value}`],
        [value],
        ["-d", `a=1&b=${value}`],
        ["--chat-template-kwargs", JSON.stringify({ any: value })],
        ["--alias", value],
        ["sh", "-c", `prog ${quote(value)} | cat`],
      ][way],
  );

/** A run of each kind that holds a command, as 0.1.0 stored them. */
function runsWith(before, after) {
  const argv = [...before, "prog", ...after];
  const [commands, profile, tune] = ["commands", "profile", "tune-command"].map((name) =>
    structuredClone(storedRun(name)),
  );
  commands.results[0].argv = argv;
  const command = { argv, exitCode: 0, signal: null, stopped: false, seconds: 1 };
  Object.assign(profile, { request: null, command, subject: ["prog", ...after].join(" ") });
  tune.serverCommand = tune.command.argv = [...before, ...tune.serverCommand, ...after];
  tune.warnings = after.length > 0 ? [{ id: "x", message: `Bad argument: ${after.at(-1)}` }] : [];
  return [commands, profile, tune];
}

test("the store keeps no value of a variable that is not known to matter", async () => {
  const stores = async (words) => {
    for (const run of runsWith(words, [])) {
      await saveRun(run);
      const shown = ["terminal", "json"].map((format) => renderReport(run, format));
      expect(readFileSync(runPath(run.id), "utf8") + shown.join()).not.toContain(MARK);
    }
  };
  await fc.assert(fc.asyncProperty(assignments, stores), { seed: 1, numRuns: 60 });
});

test("nothing made for sharing holds a free-form value", () => {
  const shares = (before, after) => {
    const runs = runsWith(before, after);
    const texts = runs.flatMap((run) => [
      sharedFileOf(run, "llamatach").content,
      renderReport(run, "markdown"),
      renderReport(run, "html"),
    ]);
    const lines = [...texts, renderReport(runs[2], "dyno")].join().split("\n");
    expect(lines.filter((line) => line.includes(MARK))).toEqual([]);
  };
  fc.assert(fc.property(assignments, freeValues, shares), { seed: 1, numRuns: 60 });
});

test.for([
  ["--backend", "llama", "--passcode", "482193"],
  ["--otp", "4821-1111-2222"],
  ["--seed", "A4821B===="],
  ["-m", "https://example.org/s/4821/m.gguf"],
])("a value that only looks harmless is not shared: %s %s", (words) => {
  const [{ results }] = runsWith([], words).map((run) => redact(run));
  expect(results[0].argv.join(" ")).not.toContain("4821");
});

test("what decides a speed is shared, and the rest only with approval", () => {
  const line =
    "env OMP_NUM_THREADS=8 taskset -c 0-7 llama-server -m a.gguf -c 131072 -ctk q8_0 -fa on -ot exps=CPU --spec-type ngram-mod --spec-ngram-mod-n-max 64 --temp 0.3 --jinja --alias";
  const run = { ...storedRun("tune-command"), serverCommand: [...line.split(" "), "mine"] };
  expect(redact(run).serverCommand.join(" ")).toBe(`${line} <hidden>`);
  expect(redact(run, { keepValues: true }).serverCommand.join(" ")).toBe(`${line} mine`);
});

test("a secret in an old run reaches no command's output, and the store is closed to others", async () => {
  const cli = llamatach();
  const [runs, [old]] = [
    join(cli.home, "runs"),
    runsWith([`PGPASSWORD=${MARK}`, `ANY=${MARK}`], [`-ubob:${MARK}`]),
  ];
  mkdirSync(runs);
  chmodSync(runs, 0o755);
  writeFileSync(join(runs, `${old.id}.json`), JSON.stringify(old));
  for (const args of [
    ["report"],
    ["report", "--json"],
    ["submit", "--dry-run", "--keep-values"],
    ["runs"],
    ["compare", old.id, old.id],
  ]) {
    const { status, stdout, stderr } = await cli.run(args);
    expect([status, (stdout + stderr).includes(MARK)], args.join(" ")).toEqual([0, false]);
  }
  expect((await cli.run("submit", "--keep-values", "--yes")).status).toBe(2);
  const { id } = await cli.json("bench", "--command", "true", "--runs", "1");
  expect([runs, join(runs, `${id}.json`)].map((path) => statSync(path).mode & 0o777)).toEqual([
    0o700, 0o600,
  ]);
});
