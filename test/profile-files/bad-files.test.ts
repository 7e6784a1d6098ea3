import { execFileSync } from "node:child_process";
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { InputError } from "../../src/system/errors.ts";
import { importFile } from "../../src/features/profile/import/import.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";
import { program } from "../support/programs.ts";
import { folded, ids, read, total } from "./support.ts";

const refusal = (promise) =>
  promise.then(
    () => null,
    (error) => [error instanceof InputError && error.code, error.message],
  );
const MANY = Array.from({ length: 20_000 }, (_, n) => `main;f${n} 1\n`).join("");

test.for([
  ["nothing", "", "profile-empty", /is empty/],
  ["only space", "\ufeff \r\n\n", "profile-empty", /is empty/],
  ["an empty archive", gzipSync(""), "profile-empty", /is empty/],
  ["perf's header alone", "# ========\n# captured on: Fri\n#\n", "profile-empty", /no samples/],
  ["counts of 0", "a;b 0\n", "profile-empty", /no samples/],
  [
    "prose",
    "The answer is 42\nand that is all; really\n",
    "profile-unrecognised",
    /not in a format/,
  ],
  ["a sentence", "hello world 42\n", "profile-unrecognised", /not in a format/],
  ["a table", "name,size,count\nmodel,4,2\n", "profile-unrecognised", /not in a format/],
  ["a log", "main 12 tokens:\n  add 1 more\n", "profile-unrecognised", /not in a format/],
  ["JSON", '{"a": 1}\n', "profile-unrecognised", /not in a format/],
  ["a model", "GGUF\x03\0\0\0a;b 1\n", "profile-unrecognised", /not in a format/],
  [
    "a damaged archive",
    Buffer.from("1f8b0800ffffffffffffffffffff", "hex"),
    "profile-unreadable",
    /damaged/,
  ],
])("%s is refused", async ([, content, code, message]) => {
  expect(await refusal(read(content))).toEqual([code, expect.stringMatching(message)]);
});

test("a path that is no file is refused by its name", async () => {
  const folder = tempFolder();
  expect((await refusal(importFile(localTarget, folder)))[1]).toBe(`${folder} is a folder.`);
  expect((await refusal(importFile(localTarget, join(folder, "x"))))[1]).toMatch(
    /x does not exist/,
  );
});

test("endless text that is no profile is refused", async () => {
  async function* endless() {
    for (;;) yield Buffer.from("yes\n".repeat(100_000));
  }
  expect((await refusal(importFile(localTarget, endless())))[0]).toBe("profile-unrecognised");
});

test("an archive that is cut short gives what it holds, and says so", async () => {
  const imported = await read(gzipSync(MANY).subarray(0, 20_000));
  expect(total(imported.profile.stacks)).toSatisfy((count) => count > 5000 && count < 20_000);
  expect(ids(imported)).toContain("file-cut-short");
});

test("a named pipe is read", async (context) => {
  const path = join(tempFolder(), "pipe");
  execFileSync(program(context, "mkfifo"), [path]);
  createWriteStream(path).end("a;b 2\n");
  expect(folded((await importFile(localTarget, path)).profile)).toEqual({ "a;b": 2 });
});

test.for([
  ["text", MANY.repeat(2)],
  ["an archive", gzipSync(MANY).subarray(0, 9000)],
  ["a recording", "PERFILE2 and more"],
])("an abort ends the wait for more of %s", async ([, start]) => {
  const input = new PassThrough();
  const stop = new AbortController();
  const importing = importFile(localTarget, input, { signal: stop.signal });
  input.write(start, () => setTimeout(() => stop.abort(new Error("stopped")), 20));
  await expect(importing).rejects.toThrow("stopped");
});

test("any mixture of lines gives a sound profile or a refusal", async () => {
  const line = fc.constantFrom(
    "",
    " ",
    "#",
    "a;b 1",
    ";; 2",
    "a; 3",
    "  7",
    "    m`f+0x1",
    "Call graph:",
    "  3 Thread_1",
    "  + 9 f  (in a) + 1",
    "a 1 1.000000: 1 cycles:",
    "\t  1f f (/a)",
    "\t1f",
    "a 1 1.000000:",
    "a 1 1.000000: PERF_RECORD_LOST lost",
    "1,,cycles,1,100.00",
    "v 1 3",
    "X a",
    "+ 0",
    "a 1 9",
  );
  const property = fc.asyncProperty(fc.array(line, { maxLength: 12 }), async (lines) => {
    const result = await read(lines.join("\n")).catch((error) => error);
    expect(result instanceof Error && !(result instanceof InputError) ? result : null).toBeNull();
    const { stacks = [], frames, threads } = result.profile ?? {};
    for (const stack of stacks) {
      expect(stack.frames.length > 0 && stack.frames.every((index) => frames[index].name)).toBe(
        true,
      );
      expect(stack.samples > 0 && stack.weight >= 0 && stack.thread in threads).toBe(true);
    }
  });
  await fc.assert(property, { seed: 6, numRuns: 1000 });
});
