import { execFile, execFileSync } from "node:child_process";
import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { beforeAll, expect, test, vi } from "vitest";
import { expectValidRun, tinyModel } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { build, need } from "../support/needs.ts";
import { program } from "../support/programs.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const NPM = ["--no-audit", "--no-fund", "--prefer-offline"];
// The registry may be slow, and each install is over 200 MB.
vi.setConfig({ testTimeout: 900_000 });

const sources = {};
const home = tempFolder();

/** Runs programs as a user's shell would: with that Node, and nothing of this repository. */
function shellWith(nodeFolder, cwd, more = {}) {
  const own = Object.entries(process.env).filter(
    ([name]) => !/^(npm_|NODE_(PATH|ENV)$|INIT_CWD$)/.test(name),
  );
  const folders = process.env.PATH.split(delimiter).filter((one) => !one.includes("node_modules"));
  const env = {
    ...Object.fromEntries(own),
    PATH: [nodeFolder, ...folders].join(delimiter),
    ...more,
  };
  return async (name, ...args) => {
    const running = promisify(execFile)(name, args.flat(), { cwd, env, maxBuffer: 1 << 26 });
    const { stdout } = await running.catch((error) => expect.fail(error.message + error.stdout));
    return stdout;
  };
}

// A repository of the files as they are now, committed or not, and the tarball that it packs.
beforeAll(async () => {
  const clone = tempFolder();
  const listed = execFileSync("git", ["ls-files", "-coz", "--exclude-standard"], { cwd: ROOT });
  for (const file of String(listed).split("\0").filter(Boolean)) {
    if (existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(clone, file));
  }
  const sh = shellWith(dirname(process.execPath), clone);
  await sh("git", "init", "-q");
  await sh("git", "add", "-A");
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
  await sh("git", author, "-c", "commit.gpgsign=false", "commit", "-qm", "Snapshot");
  sources.git = `git+${pathToFileURL(clone).href}`;

  symlinkSync(join(ROOT, "node_modules"), join(clone, "node_modules"));
  await sh("npm", "pack");
  rmSync(join(clone, "node_modules"));
  sources.tarball = join(clone, `llamatach-${manifest.version}.tgz`);
});

/** One store, so that the installs overlap and the measurements take turns. Its models are kept. */
function storeWithDemo(context) {
  const reason = "set LLAMATACH_TEST_HOME to a folder that may keep the demo";
  const models = join(need(context, process.env.LLAMATACH_TEST_HOME, reason), "models");
  mkdirSync(models, { recursive: true });
  if (!existsSync(join(home, "models"))) symlinkSync(models, join(home, "models"));
  return home;
}

/** A slow machine gets a longer budget, as the error advises. */
async function withEnoughBudget(tune, seconds = 4) {
  return tune(seconds).catch((error) => {
    if (seconds > 60 || !error.message.includes("budget-too-short")) throw error;
    return withEnoughBudget(tune, 2 * seconds);
  });
}

/** As `du` counts it, in whole blocks. x86-64 has the most builds of the embedded engine. */
async function expectSmall({ sh }, installed) {
  const bytes = 1024 * Number.parseInt(await sh("du", "-sk", installed), 10);
  expect(bytes).toBeLessThanOrEqual(250e6);
}

async function expectCommandsToWork(llamatach) {
  const json = async (...args) => {
    const run = JSON.parse(await llamatach(...args, "--json"));
    expectValidRun(run);
    return run;
  };
  const request = ["--prompt-tokens", "16", "--gen-tokens", "4", "--pin", "threads=1"];
  const tuned = await withEnoughBudget((seconds) =>
    json("tune", "demo", "--engine", "embedded", request, "--budget", `${seconds}s`),
  );
  expect(tuned.model.source).toBe("demo");
  expect(tuned.winner.tg.median).toBeGreaterThan(0);

  const profiled = await json(
    "profile",
    "demo",
    "--engine",
    "embedded",
    "-n",
    "16",
    "-t",
    "1",
    "--call-graph",
    "fp",
  );
  expect(profiled.hotspots.map(({ name }) => name).join()).toMatch(/ggml/);

  await llamatach("lab", "init");
  const raced = await json("lab", "compare", "gpt2", "--model", "tiny", "-n", "8", "--runs", "1");
  expect(raced.variants).toMatchObject([{ name: "gpt2", correct: true }]);

  // The only command that loads koffi.
  const timed = await json("microbench", "^rms_norm", "--runs", "2");
  expect(timed.benchmarks[0].median).toBeGreaterThan(0);
}

async function expectLibraryToWork(sh, folder) {
  copyFileSync(new URL("consumer.ts", import.meta.url), join(folder, "consumer.ts"));
  const strict = ["--strict", "--skipLibCheck", "false", "--types", "node"];
  const tsc = join(ROOT, "node_modules", ".bin", "tsc");
  await sh(tsc, strict, "--module", "nodenext", "--target", "es2022", "consumer.ts");
  const model = await tinyModel();
  const said = JSON.parse(
    await withEnoughBudget((seconds) => sh("node", "consumer.js", model, `${seconds}`)),
  );
  expect(said).toMatchObject({
    told: said.trials,
    stored: true,
    page: true,
    refused: true,
    schema: true,
  });
  expect(Math.min(said.speed, said.trials)).toBeGreaterThan(0);
}

/** Gives a shell in an empty folder, with the Node of that build or else this one. */
function userWith(context, node) {
  for (const name of ["perf", "cc"]) program(context, name);
  const nodeFolder = node ? build(context, node, "node") : dirname(process.execPath);
  const folder = tempFolder();
  return { folder, sh: shellWith(nodeFolder, folder, { LLAMATACH_HOME: storeWithDemo(context) }) };
}

async function addDependency({ folder, sh }, ...args) {
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  await sh("npm", "install", NPM, ...args);
  return (...line) => sh(join(folder, "node_modules", ".bin", "llamatach"), ...line);
}

test.concurrent("the tarball works as a dependency with no install script, and has its types", async (context) => {
  const user = userWith(context);
  const types = `@types/node@${manifest.devDependencies["@types/node"]}`;
  const llamatach = await addDependency(user, "--ignore-scripts", sources.tarball, types);
  await expectSmall(user, "node_modules");
  await expectLibraryToWork(user.sh, user.folder);
  await expectCommandsToWork(llamatach);
});

test.concurrent("a git URL works as a dependency, on Node 22", async (context) => {
  const user = userWith(context, "node22");
  const llamatach = await addDependency(user, sources.git);
  await expectSmall(user, "node_modules");
  await expectCommandsToWork(llamatach);
});

test.concurrent("a git URL, packed as the refusal says, works globally on Node 24", async (context) => {
  const { folder, sh } = userWith(context, "node24");
  const prefix = join(folder, "prefix");
  // Leaving out the engines only makes the refusal quick.
  const direct = sh(
    "npm",
    "install",
    "-g",
    "--prefix",
    prefix,
    "--omit=optional",
    NPM,
    sources.git,
  );
  const refusal = await direct.then(
    () => "It was not refused.",
    ({ message }) => message,
  );
  expect(refusal).toMatch("Pack it first");
  const [line] = /npm install -g ".*"/.exec(refusal);
  await sh(
    "env",
    `npm_config_prefix=${prefix}`,
    "npm_config_prefer_offline=true",
    "sh",
    "-c",
    line,
  );
  await expectSmall({ sh }, prefix);
  await expectCommandsToWork((...args) => sh(join(prefix, "bin", "llamatach"), ...args));
});
