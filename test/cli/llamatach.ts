import { spawn } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Ajv } from "ajv";
import { expect } from "vitest";
import { writeRandomModel } from "../../src/model/synthetic/random-model.ts";
import { tempFolder } from "../support/folders.ts";

export const BIN = fileURLToPath(new URL("../../dist/cli/bin.js", import.meta.url));
/** A request that takes a tiny model milliseconds. */
export const SHORT = ["--prompt-tokens", "256", "--gen-tokens", "16"];

const PATH = process.env.PATH.split(delimiter)
  .filter((folder) => !["llama-bench", "ik_llama-bench"].some((n) => existsSync(join(folder, n))))
  .join(delimiter);

/** The built CLI, with a store of its own and none of the user's builds on PATH. */
export function llamatach(env = {}, cwd = process.cwd()) {
  const home = tempFolder();
  const start = (...args) => {
    const child = spawn(process.execPath, [BIN, ...args.flat()], {
      env: { ...process.env, PATH, LLAMATACH_HOME: home, ...env },
      cwd,
      stdio: ["ignore", "pipe", "pipe"],
    });
    const seen = { stdout: "", stderr: "" };
    child.stdout.setEncoding("utf8").on("data", (text) => (seen.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (seen.stderr += text));
    const done = new Promise((end) => child.once("close", (status) => end({ status, ...seen })));
    return { child, seen, done };
  };
  const run = (...args) => start(...args).done;
  const json = async (...args) => {
    const { status, stdout, stderr } = await run(...args, "--json");
    expect(status, stderr).toBe(0);
    return JSON.parse(stdout);
  };
  const stored = () => {
    const folder = join(home, "runs");
    const names = existsSync(folder) ? readdirSync(folder) : [];
    return names
      .filter((name) => name.endsWith(".json"))
      .sort()
      .map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")));
  };
  return { home, start, run, json, stored };
}

export async function tinyModel(options = {}, name = "tiny.gguf") {
  const path = join(tempFolder(), name);
  await writeRandomModel(path, { contextLimit: 1024, ...options });
  return path;
}

/** A folder that holds a shell script as its llama-bench. */
export function scriptedBuild(script) {
  const folder = tempFolder();
  writeFileSync(join(folder, "llama-bench"), `#!/bin/sh\n${script}\n`);
  chmodSync(join(folder, "llama-bench"), 0o755);
  return folder;
}

const schema = JSON.parse(
  readFileSync(new URL("../../schema/run.v1.json", import.meta.url), "utf8"),
);
let validate = null;

export function expectValidRun(run) {
  // Compiling takes a second, and twice that with the optimiser.
  validate ??= new Ajv({ code: { optimize: false } }).compile(schema);
  expect(validate(run) ? [] : validate.errors).toEqual([]);
}
