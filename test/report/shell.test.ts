import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { commandLines, launchLines } from "../../src/report/shell.ts";
import { shellNamed } from "../../src/report/shell-names.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";
import { build, need } from "../support/needs.ts";

const unit = fc.constantFrom(..." '\"\\$`!*?~#;&|(){}<>,=-.:@%aя‘”\n\t\x1b\u009b".split(""));
const AWKWARD = [
  "=1+1",
  "$(x)",
  "a|b",
  "--",
  "-a.b",
  "-a:b",
  "3,1",
  "1kb",
  "",
  "~",
  "a\\",
  "%self",
];
const WORDS = [
  ...AWKWARD,
  ...fc.sample(fc.string({ unit, maxLength: 12 }), { seed: 1, numRuns: 400 }),
];
const ECHO = "console.log(JSON.stringify([process.env.NEEDED, process.argv.slice(2)]))";

test.for(["bash", "zsh", "fish", "pwsh"])(
  "%s reads back exactly the arguments and variables printed, which hold no control character",
  async (name, context) => {
    const program =
      name === "pwsh"
        ? join(build(context, "powershell", name), name)
        : need(context, (await localTarget.which(name))[0], `needs ${name}`);
    const folder = tempFolder();
    const [echo, script] = [join(folder, "my echo.cjs"), join(folder, "script.ps1")];
    const NEEDED = "a 'b' $c\n`d";
    const lines = launchLines([process.execPath, echo, ...WORDS], { NEEDED }, shellNamed(program));
    expect(lines.join("")).not.toMatch(/\p{Cc}/u);
    writeFileSync(echo, ECHO);
    writeFileSync(script, lines.join("\n"));
    const env = { ...process.env, POWERSHELL_TELEMETRY_OPTOUT: "1", POWERSHELL_UPDATECHECK: "Off" };
    const read = execFileSync(program, [script], { encoding: "utf8", env });
    expect(JSON.parse(read)).toEqual([NEEDED, WORDS]);
  },
);

test("PowerShell is told to call a quoted program, and gets no bare comma", () => {
  const argv = ["C:\\my apps\\llama-server.exe", "-m", "it's.gguf", "-ts", "3,1"];
  expect(commandLines(argv, "powershell")).toEqual([
    "  & 'C:\\my apps\\llama-server.exe' -m 'it''s.gguf' -ts '3,1'",
  ]);
});
