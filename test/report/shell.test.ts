import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { commandLines } from "../../src/report/shell.ts";
import { localTarget } from "../../src/target/local.ts";
import { need } from "../support/needs.ts";

test("bash reads back exactly the arguments printed, which hold no control character", async (context) => {
  need(context, (await localTarget.which("bash"))[0], "needs bash");
  const unit = fc.constantFrom(..." '\"\\$`!*?~#;&|(){}<>,=-aя\n\t\x1b\u009b".split(""));
  const args = fc.array(fc.string({ unit, maxLength: 30 }), { minLength: 1, maxLength: 12 });
  fc.assert(
    fc.property(args, (words) => {
      const lines = commandLines(["printf", "%s\\0", ...words], "posix");
      expect(lines.join("")).not.toMatch(/\p{Cc}/u);
      const read = execFileSync("bash", ["-c", lines.join("\n")], { encoding: "utf8" });
      expect(read.split("\0").slice(0, -1)).toEqual(words);
    }),
    { seed: 1, numRuns: 100 },
  );
});

test("PowerShell is told to call a quoted program, and gets no bare comma", () => {
  const argv = ["C:\\my apps\\llama-server.exe", "-m", "it's.gguf", "-ts", "3,1"];
  expect(commandLines(argv, "powershell")).toEqual([
    "  & 'C:\\my apps\\llama-server.exe' -m 'it''s.gguf' -ts '3,1'",
  ]);
});
