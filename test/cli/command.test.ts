import { once } from "node:events";
import { readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";
import { build, need } from "../support/needs.ts";
import { expectValidRun, llamatach, SHORT, tinyModel } from "./llamatach.ts";
import { expectServerAnswers } from "./server.ts";

const KEY = "sk-not-for-files";
const model = await tinyModel({ layers: 4, embedding: 512, feedForward: 1536 }, "my model.gguf");
const server = (context, name = "v0.4.0") => join(build(context, name), "llama-server");

function everyFile(folder) {
  const paths = readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  return paths
    .flatMap((path) => (statSync(path).isFile() ? readFileSync(path, "utf8") : []))
    .join("\n");
}

/** A wrapper that notes each command run under it, with two variables. */
function spy() {
  const folder = tempFolder();
  const [program, log] = [join(folder, "spy"), join(folder, "log")];
  writeFileSync(program, `#!/bin/sh\necho "$MARK/$LLAMA_ARG_TOP_K $*" >> '${log}'\nexec "$@"\n`, {
    mode: 0o755,
  });
  const lines = () => readFileSync(log, "utf8").split("\n");
  return {
    program,
    trials: () => lines().filter((line) => line.includes(" -m ") && !line.includes("no-model")),
  };
}

// A burst of other work on the machine can widen one interval past 1.
test("a poor command comes back proven faster", { retry: 2 }, async (context) => {
  const command = [server(context), "-m", model, "-c", "1024", "-t", "1", "-ub", "16"];
  const run = JSON.parse((await llamatach().run("tune", SHORT, "--json", "--", command)).stdout);
  expect(run.gain.verdict).toBe("faster");
  expect(run.changes.length).toBeGreaterThan(0);
});

test("a command comes back with all else intact, and its key in no file", async (context) => {
  need(context, (await localTarget.which("taskset"))[0], "needs taskset, from util-linux");
  // Stands for the server that is already running on the command's port.
  let visits = 0;
  const running = createServer((socket) => {
    visits++;
    socket.destroy();
  }).listen(0, "127.0.0.1");
  await once(running, "listening");
  onTestFinished(() => running.close());
  const log = join(tempFolder(), "server.log");
  writeFileSync(log, "the running server's log");

  const { program, trials } = spy();
  const start = [
    "taskset",
    "-c",
    `0-${availableParallelism() - 1}`,
    "env",
    "MARK=kept",
    program,
    server(context),
  ];
  const kept = [
    "--temp",
    "0.3",
    "--alias",
    "my alias",
    "--api-key",
    KEY,
    "--port",
    String(running.address().port),
    "--log-file",
    log,
  ];
  const command = [...start, "-m", model, "-c", "1024", ...kept, "-t", "1", "-ub", "16"];
  const cli = llamatach();
  const out = join(cli.home, "out.json");
  const { status, stdout, stderr } = await cli.run(
    "tune",
    SHORT,
    "--json",
    "--json-out",
    out,
    "--",
    command,
  );
  expect(status, stderr).toBe(0);
  const run = JSON.parse(stdout);
  expectValidRun(run);
  expect(run.baseline.settings).toMatchObject({ threads: 1, ubatch: 16 });
  expect(run.serverCommand.slice(0, command.length - 4)).toEqual(command.slice(0, -4));

  expect(everyFile(cli.home) + stderr + trials().join()).not.toContain(KEY);
  expect(cli.stored()[0].serverCommand).toContain("<hidden>");
  expect(trials().filter((line) => !line.startsWith("kept/"))).toEqual([]);
  const served = trials().filter((line) => line.includes("llama-server"));
  expect(served.length).toBeGreaterThan(10);
  expect(served.filter((line) => !line.includes("--temp 0.3 --alias my alias"))).toEqual([]);
  expect([visits, readFileSync(log, "utf8")]).toEqual([0, "the running server's log"]);

  const script = join(tempFolder(), "serve.sh");
  writeFileSync(script, (await cli.run("report", model, "--emit", "script")).stdout, {
    mode: 0o755,
  });
  expect(readFileSync(script, "utf8")).not.toContain(KEY);
  await expectServerAnswers(script, { LLAMA_API_KEY: KEY, MARK: "kept" }, KEY);
});

test("a command with nothing left to gain comes back word for word", async (context) => {
  const command = [
    server(context),
    "--model",
    model,
    "--ctx-size",
    "1024",
    "--threads",
    "1",
    "-fa",
    "on",
    "-ub",
    "256",
    "--jinja",
  ];
  const pins = ["threads=1", "fa=on", "ubatch=256", "cache=f16"].flatMap((one) => ["--pin", one]);

  const run = JSON.parse(
    (await llamatach().run("tune", SHORT, pins, "--json", "--", command)).stdout,
  );
  expect(run).toMatchObject({
    serverCommand: command,
    changes: [],
    gain: { verdict: "no-change" },
  });
});

test.for(["5649", "9222"])(
  "on %s, what llama-bench cannot express is measured in the server, with the context that it chooses",
  async (name, context) => {
    const { program, trials } = spy();
    const cli = llamatach({ LLAMA_ARG_TOP_K: "7" });
    const small = await tinyModel();
    const command = [
      program,
      server(context, name),
      "-m",
      small,
      "--rope-freq-base",
      "5000",
      "-np",
      "2",
    ];
    const { stdout, stderr } = await cli.run(
      "tune",
      SHORT,
      "--pin",
      "threads=1",
      "--json",
      "--",
      command,
    );
    const run = JSON.parse(stdout);
    expect(run.kind, stderr).toBe("tune");
    expect(run.warnings.map(({ id }) => id)).toContain("screened-in-server");
    expect(run.workload.ctx).toBe(2 * run.command.slotCtx);
    expect(run.environment).toMatchObject({ LLAMA_ARG_TOP_K: "7" });
    expect(
      run.trials.filter(({ status, settings }) => status !== "ok" || settings.threads !== 1),
    ).toEqual([]);
    expect(
      trials().filter((line) => !/^\/7 .*llama-server .*--rope-freq-base 5000 -np 2/.test(line)),
    ).toEqual([]);
  },
);

test("a grammar, a key in a variable and a context above the model's limit are all told truly", async (context) => {
  const short = await tinyModel({ contextLimit: 512 });
  const cli = llamatach({ LLAMA_API_KEY: "sk-variable" });
  const command = [
    server(context),
    "-m",
    short,
    "-c",
    "1024",
    "-t",
    "2",
    "--grammar",
    'root ::= "a"',
  ];
  const { status, stdout, stderr } = await cli.run(
    "tune",
    SHORT,
    "--pin",
    "t=1",
    "--verify",
    "full",
    "--",
    command,
  );
  expect(status, stderr).toBe(0);
  const said = stdout.replace(/\s+/g, " ");
  expect(said).toContain(
    "filled the 512 tokens that one request can use. The trials left out --grammar.",
  );
  expect(said).toMatch(/The baseline is your command with -t 1,.*your command as edited/is);
  expect(cli.stored()[0].environment).toMatchObject({ LLAMA_API_KEY: "<hidden>" });
});

test("a pinned micro-batch raises the command's batch, and a pin that would break it is refused", async (context) => {
  const command = [
    server(context),
    "-m",
    await tinyModel(),
    "-c",
    "1024",
    "-t",
    "1",
    "-b",
    "64",
    "-ctv",
    "q8_0",
  ];
  const tune = (pin) =>
    llamatach().run("tune", SHORT, "--pin", pin, "--dry-run", "--json", "--", command);
  const { warnings } = JSON.parse((await tune("ub=256")).stdout);
  expect(warnings.find(({ id }) => id === "edited-baseline").message).toContain("-b 256, -ub 256");
  expect(await tune("fa=off")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("pins"),
  });
});

test("a server with no llama-bench beside it, and a draft model, can be tuned", async (context) => {
  const folder = tempFolder();
  writeFileSync(join(folder, "llama-server"), `#!/bin/sh\nexec '${server(context)}' "$@"\n`, {
    mode: 0o755,
  });
  const draft = join(folder, "draft.gguf");
  symlinkSync(await tinyModel(), draft);
  const command = [
    join(folder, "llama-server"),
    "-m",
    model,
    "-c",
    "1024",
    "-md",
    draft,
    "--spec-type",
    "draft-simple",
  ];
  const { stdout, stderr } = await llamatach().run(
    "tune",
    SHORT,
    "--pin",
    "t=1",
    "--json",
    "--",
    command,
  );
  expect(JSON.parse(stdout), stderr).toMatchObject({
    verified: "load",
    standard: { measuredBy: "llama-server" },
  });
});

test.for([
  [["-m", model, "-c", "512", "--frobnicate"], 1, /invalid argument: --frobnicate/],
  [["-m", model, "--lora", "absent.gguf"], 1, /absent\.gguf/],
  [["-m", model, "-c", "512", "--log-nonsense"], 1, /invalid argument: --log-nonsense/],
  [["-m", model, "--api-key=sk-secret"], 2, /^llama-server does not take --api-key=VALUE\.$/],
  [["-m", model, "--api-key-file", "absent.txt"], 2, /no file .*absent\.txt/],
  [["-c", "512"], 2, /names no model/],
  [["-m", "absent.gguf"], 2, /no file .*absent\.gguf/],
])("%j is an error with its reason", async ([args, code, reason], context) => {
  const { status, stdout } = await llamatach().run("tune", "--json", "--", server(context), args);
  expect(JSON.parse(stdout).error.message).toMatch(reason);
  expect(status).toBe(code);
});
