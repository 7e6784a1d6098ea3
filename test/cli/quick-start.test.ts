import { copyFileSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { split } from "shlex";
import { expect, test } from "vitest";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { tinyModel } from "./llamatach.ts";

const BIN = join(import.meta.dirname, "../../dist/cli/bin.js");
const readme = readFileSync(new URL("../../README.md", import.meta.url), "utf8");
const lines = /## Quick start\s+```sh\n(.*?)\n```/s.exec(readme)[1].split("\n");

test("the README's quick start runs as it is written", async (context) => {
  const PATH = build(context, "v0.4.0") + delimiter + process.env.PATH;
  const [cwd, LLAMATACH_HOME] = [tempFolder(), tempFolder()];
  copyFileSync(await tinyModel(), join(cwd, "model.gguf"));
  const said = {};
  for (const line of lines) {
    const [, ...args] = split(line.replace(/ #.*/, ""));
    const command = { argv: [process.execPath, BIN, ...args], cwd, env: { PATH, LLAMATACH_HOME } };
    const [{ code, stdout, stderr }] = await localTarget.run([command], { timeoutMs: 200_000 });
    expect(code, `${line}\n${stderr}`).toBe(0);
    said[args[0]] = stdout;
  }
  expect(Object.keys(said)).toEqual(["detect", "tune", "bench", "report", "submit"]);
  expect(said.detect).toContain("llama-bench");
  expect(said.tune).toContain("Verified: llama-server ran this command");
  expect(said.bench).toMatch(/^tg128 +\d/m);
  const [, id] = /^Run +(\S+),/m.exec(said.tune);
  expect(readFileSync(join(cwd, "run.html"), "utf8")).toContain(id);
  expect(said.submit).toContain(`"id": "${id}"`);
  expect(said.submit).not.toContain(cwd);
});
