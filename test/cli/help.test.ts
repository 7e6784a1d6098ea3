import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { cliReference } from "../../scripts/write-cli-reference.ts";
import { seconds, shares, tokens } from "../../src/terminal/flags/values.ts";
import { buildProgram } from "../../src/cli/program.ts";
import { llamatach } from "./llamatach.ts";

const COMMANDS =
  "pick tune bench doctor profile mix microbench lab run info detect report compare results submit runs engine target config --install-completion";

test.for([[], ...COMMANDS.split(" ").map((name) => [name])])(
  "the help of %j has examples, fits 80 columns, and loads no engine",
  async (command) => {
    const { status, stdout, stderr } = await llamatach({ NODE_DEBUG: "esm" }).run(
      command,
      "--help",
    );
    expect(status).toBe(0);
    expect(stdout).toMatch(/^Examples:\n {2}# .*\n {2}llamatach /m);
    expect(stdout.split("\n").filter((line) => line.length > 80)).toEqual([]);
    expect(stderr).toContain("dist/cli/main.js");
    // The flags come from the table of settings, with the cache types and the text form of drafting.
    expect(stderr).not.toMatch(
      /node-llama-cpp|dist\/(model\/(?!model\.js)|hardware|engines\/(?!settings|setting-table|drafting-text))/,
    );
  },
);

test("docs/cli.md is what `npx tsx scripts/write-cli-reference.ts` prints", async () => {
  const page = readFileSync(new URL("../../docs/cli.md", import.meta.url), "utf8");
  expect(page.replaceAll("\r\n", "\n")).toBe(await cliReference());
});

async function allCommands() {
  const program = await buildProgram({ io: process, command: null });
  return program.commands.flatMap((command) => [command, ...command.commands]);
}

test("a flag is spelled alike in every command, and worded alike where it is one idea", async () => {
  const options = (await allCommands()).flatMap((one) => one.createHelp().visibleOptions(one));
  const differing = (textOf) =>
    [...new Set(options.map(({ long }) => long))]
      .filter((name) => new Set(options.filter(({ long }) => long === name).map(textOf)).size > 1)
      .sort((a, b) => a.localeCompare(b, "en"));
  // profile's --from also takes a profiler's file. bench's --shell is a switch, and report's names one.
  expect(differing(({ flags }) => flags)).toEqual(["--from", "--shell"]);
  // What each of these names or limits belongs to its command.
  const own =
    "budget dir dry-run engine format from max-kld min-speed model output shell threads users";
  const meaning = ({ description }) => description.replace(/ \(default: .*/, "");
  expect(differing(meaning)).toEqual(own.split(" ").map((name) => `--${name}`));
});

test.for([
  ["run", "--tokens 2k --temperature 0", { genTokens: 2048, temp: 0 }],
  ["bench", "-n 8", { genTokens: 8 }],
  ["check", "--matmul-threads 3", { threads: 3 }],
])("%s takes %s", async ([name, line, read]) => {
  const command = (await allCommands()).find((one) => one.name() === name);
  command.parseOptions(line.split(" "));
  expect(command.opts()).toEqual(read);
});

test("an unknown command exits 2 and suggests the nearest", async () => {
  const { status, stderr } = await llamatach().run("tuen");
  expect(status).toBe(2);
  expect(stderr).toContain("Did you mean tune?");
});

test("times, token counts and shares are read in their usual spellings", () => {
  const times = ["90", "90s", "5m", "5 min", "1.5h", "1,5H", "1h30m", "2m30", "30sec"];
  expect(times.map((text) => seconds(text))).toEqual([90, 90, 300, 300, 5400, 5400, 5400, 150, 30]);
  for (const bad of ["", "m", "5ms", "-5m", "5d"])
    expect(() => seconds(bad)).toThrow(/Give a time/);
  expect(["4096", "32k", "8K"].map((text) => tokens(text))).toEqual([4096, 32768, 8192]);
  expect([shares("3,1"), shares("0.6/0.4")]).toEqual([
    [3, 1],
    [0.6, 0.4],
  ]);
});
