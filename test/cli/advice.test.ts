/** Holds every sentence that a command's code can reach against that command's flags. */
import { relative } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { buildProgram } from "../../src/cli/program.ts";
import { reachedFrom } from "../support/reach.ts";

const SRC = fileURLToPath(new URL("../../src/", import.meta.url));
const FOLDERS = { submit: "share", target: "targets" };
const flagsOf = (command) => [
  ...command.options.map(({ long }) => long),
  ...command.commands.flatMap(flagsOf),
];
const { commands } = await buildProgram({ io: process });
const FLAGS = new Map(commands.map((command) => [command.name(), flagsOf(command)]));
const OURS = new Set([...FLAGS.values()].flat());

/** By file, the flags of sentences that only a command with that flag can come to. */
const GUARDED = {
  // The user gave the flag, or another that only such commands have.
  "engines/drafting-checks.ts": "--drafting",
  "engines/llama/build.ts": "--rpc --engine",
  "engines/llama/locate.ts": "--engine",
  "features/profile/import/perf/events.ts SampledEvents": "--event",
  "features/tune/search/start.ts cannotLoad": "--pin",
  "features/profile/of-command.ts": "--heap",
  "features/profile/recorders/heaptrack/log.ts": "--heap",
  "features/profile/recorders/sudo.ts": "--root",
  "measure/phased.ts promptLength": "--prompt-tokens",
  "measure/survey.ts": "--rpc",
  "measure/text/prompt-file.ts": "--prompt-file",
  "measure/text/request-file.ts": "--workload",
  "model/resolve.ts COPY_FIX": "--copy-model",
  "runs/asked-workload.ts": "--workload --prompt-file",
  "system/target/on-target.ts": "--copy-model --target",
  "system/target/ssh/target.ts": "--target",
  "terminal/command-line.ts wordsOf": "--shell",
  // Only `tune` implies a workload, and `microbench` gives `checkPlan` its own advice.
  "measure/workload.ts impliedWorkload": "--workload --prompt-tokens --depth",
  "runs/gate/regression-gate.ts": "--command",
  // `pick` drops the first, and gives the second its own advice.
  "model/drafters.ts hubWarnings": "--draft",
  // Where a loss cannot be measured, `tune` gives the engine's message without this advice.
  "engines/engine-error.ts FIXES": "--ngl --ubatch",
  // These are llama-server's own.
  "features/watch/report/causes.ts SERVER": "--cache-ram --ctx-checkpoints --swa-full",
  "features/watch/report/causes.ts CLIENT": "--cache-reuse",
  "features/tune/search/follow-ups.ts checkPromptCache": "--cache-ram --ctx-checkpoints",
  "features/tune/search/stages/serving.ts": "--cache-reuse",
  // The command is `bench` or `microbench`, and is named at run time.
  "runs/baselines.ts": "--save-baseline",
  // These say how the run in hand was made, or how other commands use a target.
  "engines/embedded/index.ts OR_A_BUILD": "--engine",
  "features/engine/report.ts installAnswer": "--engine",
  "features/profile/report/summary.ts": "--phase",
  "features/targets/check.ts": "--engine",
  "features/targets/command.ts": "--target",
  "features/tune/progress.ts": "--fresh",
  "report/sections/judged.ts gateSentence": "--strict",
};

/** Those of our flags that `text` gives without naming a command that has them. */
function bareFlags(text) {
  const strings = text.match(/"(?:[^"\\\n]|\\.)*"|`(?:[^`\\]|\\.)*`/g) ?? [];
  return strings.flatMap((quoted) => {
    const words = quoted.slice(1, -1).replace(/`(perf|cmake) [^`]*`/g, "");
    if (!/(^| )[a-z]+,? /i.test(words)) return [];
    const named = [...words.matchAll(/(?:llamatach |`|of |^)(?!llamatach)([a-z]+)/g)];
    const theirs = named.flatMap(([, name]) => FLAGS.get(name) ?? []);
    const flags = words.match(/(?<![\w-])--[a-z][\w-]*(?![\w=-])/g) ?? [];
    return flags.filter((flag) => OURS.has(flag) && !theirs.includes(flag));
  });
}

function wrongAdvice(command) {
  // Flags' help is shown only with them, and `report` names `tune` in that command's errors.
  const skips = (file, name) =>
    /terminal.flags/.test(file) ||
    (name === "TABLE" && file.endsWith("setting-table.ts")) ||
    (name === "tune" && command !== "tune");
  const start = `${SRC}features/${FOLDERS[command] ?? command}/command.ts`;
  return reachedFrom(start, skips).flatMap(({ file, name, text }) =>
    bareFlags(text)
      .filter((flag) => !FLAGS.get(command).includes(flag))
      .map((flag) => ({ file: relative(SRC, file).replaceAll("\\", "/"), name, flag })),
  );
}

const guardOf = ({ file, name, flag }) =>
  [file, `${file} ${name}`].find((key) => GUARDED[key]?.split(" ").includes(flag));

// To fix one, name the command that has the flag, as in `bench --runs`, or say it without a flag.
test.for([...FLAGS.keys()])("%s advises no flag that it lacks", (command) => {
  expect(wrongAdvice(command).filter((one) => !guardOf(one))).toEqual([]);
});

test("each exception is still found, so the search is not blind", () => {
  const found = new Set([...FLAGS.keys()].flatMap(wrongAdvice).map(guardOf));
  expect(Object.keys(GUARDED).filter((key) => !found.has(key))).toEqual([]);
  expect(bareFlags('f("Leave out --no-tune.", "Use `bench --runs 3`.")')).toEqual(["--no-tune"]);
});
