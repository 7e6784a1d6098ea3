import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { afterBench } from "../../src/features/bench/command.ts";
import { afterProfile } from "../../src/features/profile/action.ts";
import { afterReport } from "../../src/features/report/command.ts";
import { afterTune } from "../../src/features/tune/print.ts";
import { tuneAnswer } from "../../src/features/tune/report/answer.ts";
import { terminalSections } from "../../src/report/document/terminal.ts";
import { printAnswer, step } from "../../src/terminal/next-steps.ts";
import { pictureName } from "../../src/terminal/picture-name.ts";
import { buildProgram } from "../../src/cli/program.ts";
import { makeStyle } from "../../src/report/layout.ts";
import { nextLines } from "../../src/report/next.ts";
import { flamegraphSvg } from "../../src/features/profile/flamegraph/flamegraph.ts";
import { profileOf } from "../flame/profiles.ts";
import { storedRun } from "../runs/stored.ts";
import { tempFolder } from "../support/folders.ts";

test("each suggested command has only flags that exist", async () => {
  const bench = storedRun("bench");
  const steps = [
    afterTune(storedRun("tune-embedded")),
    afterTune(storedRun("tune-command")),
    afterBench(bench),
    afterBench({ ...bench, results: bench.results.slice(0, 1), savedAs: "main" }),
    afterProfile(storedRun("profile"), false),
    afterReport(bench),
  ].flat();
  expect(steps.filter(Boolean).length).toBeGreaterThanOrEqual(14);
  for (const [, [, name, ...words]] of steps.filter(Boolean)) {
    const [command] = (await buildProgram({ io: process, command: null }, name)).commands;
    expect([command.name(), command.parseOptions(words).unknown]).toEqual([name, []]);
  }
});

test.for([
  ["test", "llamatach", "llamatach"],
  ["start", "other", "llamatach"],
  ["start", "llamatach", "node dist/cli/bin.js"],
])("under npm %s of %s, a forecast ends in one offer", async ([script, name, program]) => {
  const env = { npm_lifecycle_event: script, npm_package_name: name };
  const gains = [{ kind: "edit", ratio: 1.5 }];
  const run = {
    ...storedRun("tune-embedded"),
    forecast: { drafting: [], ratio: 1.3, gains, replies: [1.9, 0.98] },
  };
  let shown = "";
  const io = { env, stdout: { write: (text) => (shown += text) } };
  await printAnswer(io, terminalSections(tuneAnswer(run), makeStyle(false)), afterTune(run));
  const [forecast, next] = shown.split("\n\n").slice(-2);
  expect(forecast).toMatch(
    /^Forecast, not measured: .*\s1\.3x\s.*1\.5x\son\sedit.*1\.0x\sto\s1\.9x/s,
  );
  expect(next).toContain(`  ${program} engine install\n`);
  expect(shown.match(/engine install/g)).toHaveLength(1);
});

test("a long suggestion goes below its purpose, quoted and whole", () => {
  const model = `my ${"m".repeat(50)}.gguf`;
  const steps = [step("List", "runs"), step("Tune it", "tune", model)];
  expect(nextLines(steps, makeStyle(false), "posix")).toEqual([
    "Next:",
    "  List     llamatach runs",
    "  Tune it",
    `    llamatach tune '${model}'`,
  ]);
});

test("the default flamegraph replaces only a picture of ours", async () => {
  const stem = join(tempFolder(), "flamegraph");
  writeFileSync(`${stem}.svg`, flamegraphSvg(profileOf([["main", 1]]), { title: "ours" }));
  expect(await pictureName(stem)).toBe(`${stem}.svg`);
  writeFileSync(`${stem}.svg`, "<svg/>");
  expect(await pictureName(stem)).toBe(`${stem}-2.svg`);
});
