import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkOwnLibraries } from "../../src/engines/llama/own-libraries.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";
import { program } from "../support/programs.ts";

test("a copied build is caught loading the original's libraries, or none", async (context) => {
  const [gcc] = ["gcc", "ldd"].map((name) => program(context, name));
  const root = realpathSync(tempFolder());
  const [built, copy] = [join(root, "the build"), join(root, "old")];
  mkdirSync(built);
  writeFileSync(join(built, "lib.c"), "int work(void) { return 0; }");
  writeFileSync(join(built, "main.c"), "int work(void); int main(void) { return work(); }");
  const compile = (...flags) => execFileSync(gcc, flags, { cwd: built });
  compile("-shared", "-fPIC", "lib.c", "-o", "libggml.so");
  compile("main.c", "-L.", "-lggml", `-Wl,-rpath,${built}`, "-o", "llama-bench");
  compile("main.c", "-L.", "-lggml", "-Wl,-rpath,$ORIGIN", "-o", "movable");
  cpSync(built, copy, { recursive: true });
  const check = (folder, name = "llama-bench") =>
    checkOwnLibraries(localTarget, join(folder, name));

  expect(await check(built)).toEqual([]);
  expect(await check(copy, "movable")).toEqual([]);
  expect(await check(copy)).toEqual([
    { id: "borrowed-libraries", message: expect.stringContaining(`the libraries in ${built},`) },
  ]);
  rmSync(built, { recursive: true });
  await expect(check(copy)).rejects.toThrow("does not look beside itself for libggml.so");
});
