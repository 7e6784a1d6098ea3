import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { split } from "shlex";
import { expect, test, vi } from "vitest";
import { parse as parseYaml } from "yaml";
import { emit } from "../../src/features/tune/emit/emit.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { storedRun } from "../runs/stored.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { llamatach, SHORT, tinyModel } from "./llamatach.ts";
import { expectServerAnswers, keep, PATIENCE } from "./server.ts";

const model = await tinyModel({}, `it's a "модель" \${HOME} $(x).gguf`);
const cli = llamatach({ GGML_TEST_VARIABLE: "a b" });
let tuning;

/** One real tune, which every test here writes out in its own format. */
async function tuned(context) {
  const server = join(build(context, "v0.4.0"), "llama-server");
  const kept = [
    "--alias",
    "tiny",
    "--api-key",
    "sk-secret",
    "--port",
    "1",
    "--temp",
    "0.3",
    "--no-webui",
  ];
  const command = [
    "nice",
    server,
    "-m",
    model,
    "-c",
    "1024",
    ...kept,
    "--no-mmap",
    "-t",
    "1",
    "-ub",
    "64",
    "-fa",
    "on",
  ];
  const pins = ["t=1", "ub=64", "fa=on", "mmap=off", "cache=f16"].flatMap((one) => ["--pin", one]);
  tuning ??= cli.run("tune", SHORT, pins, "--emit", "script", "--", command);
  const { status, stdout, stderr } = await tuning;
  expect(status, stderr).toBe(0);
  expect(stderr).not.toContain("sk-secret");
  return { server, script: stdout, run: cli.stored()[0] };
}

function saved(text, name) {
  const path = join(tempFolder(), name);
  writeFileSync(path, text, { mode: 0o755 });
  return path;
}

test("tune --emit script prints only the script, which starts the server", async (context) => {
  const { script } = await tuned(context);
  expect(script).toMatch(/^#!\/bin\/sh\n/);
  expect(script).toContain("export 'GGML_TEST_VARIABLE=a b'");
  expect(script).not.toContain("sk-secret");
  await expectServerAnswers(saved(script, "serve.sh"), { LLAMA_API_KEY: "new" }, "new");
});

test("the preset starts the model in llama-server's router, and lists what it leaves out", async (context) => {
  const { server } = await tuned(context);
  const { stdout, stderr } = await cli.run("report", "--emit", "preset");
  expect(stdout).toContain("[tiny]\n");
  expect(stdout).toContain("ub = 64\n");
  for (const text of [stdout, stderr])
    expect(text).toMatch(/cannot express.*nice.*--api-key <hidden>.*--port 1/s);
  await expectServerAnswers(`${server} --models-preset ${saved(stdout, "models.ini")}`, {
    HOME: tempFolder(),
  });
});

test("the llama-swap entry is YAML whose command starts the server", async (context) => {
  const { run } = await tuned(context);
  const config = parseYaml((await cli.run("report", run.id, "--emit", "llama-swap")).stdout);
  const { cmd, env } = config.models.tiny;
  expect(env).toContain("GGML_TEST_VARIABLE=a b");
  // llama-swap refuses a macro that it does not know.
  expect(cmd.match(/\$\{.*?\}/g)).toEqual(["${PORT}", "${env.LLAMA_API_KEY}"]);
  expect(split(cmd)).toEqual(expect.arrayContaining([model, "nice"]));
  expect(split(cmd).filter((word) => word === "--port")).toHaveLength(1);
  const line = cmd.replace("--port ${PORT}", "").replace("${env.LLAMA_API_KEY}", "new");
  await expectServerAnswers(line.replaceAll("\n", " "), {}, "new");

  const slow = { ...run, winner: { ...run.winner, loadSeconds: 300 } };
  expect(parseYaml(emit(slow, "llama-swap").text).healthCheckTimeout).toBeGreaterThan(900);
  expect(config.healthCheckTimeout).toBeLessThan(300);
});

test("Ollama creates a model from the Modelfile, and llamatach finds it in Ollama's store", async (context) => {
  const ollama = join(build(context, "ollama", "ollama"), "ollama");
  const { run } = await tuned(context);
  const { text, omitted } = emit(run, "modelfile");
  expect(omitted).toContain("-fa on (start Ollama with OLLAMA_FLASH_ATTENTION=1)");
  const { port } = await localTarget.forward();
  const env = {
    HOME: tempFolder(),
    OLLAMA_MODELS: tempFolder(),
    OLLAMA_HOST: `127.0.0.1:${port}`,
    OLLAMA_NO_CLOUD: "1",
  };
  keep([ollama, "serve"], env);
  await vi.waitFor(() => fetch(`http://${env.OLLAMA_HOST}`), PATIENCE);
  const call = async (...args) => {
    const [outcome] = await localTarget.run([{ argv: [ollama, ...args], env }], {
      timeoutMs: PATIENCE.timeout,
    });
    expect(outcome.code, outcome.stderr).toBe(0);
    return outcome.stdout;
  };
  await call("create", "tiny", "-f", saved(text, "Modelfile"));
  const shown = (await call("show", "tiny", "--parameters")).trim().split("\n");
  expect(Object.fromEntries(shown.map((line) => line.trim().split(/\s+/)))).toEqual({
    num_ctx: "1024",
    num_batch: "64",
    num_thread: "1",
    temperature: "0.3",
    use_mmap: "false",
  });
  const found = await llamatach(env).json("info", "tiny");
  expect(found.model).toMatchObject({ source: "ollama", layers: run.model.layers });
});

test("a name or a flag with a line break stays inside its comment", async (context) => {
  const { run } = await tuned(context);
  const evil = "x\necho unwanted";
  const odd = {
    ...run,
    model: { ...run.model, name: evil },
    serverCommand: [...run.serverCommand, "--grammar", evil],
  };
  for (const format of ["llama-swap", "preset", "modelfile"]) {
    const { text, omitted } = emit(odd, format);
    expect(text).not.toMatch(/^\s*echo/m);
    expect(omitted).toContain(`--grammar ${evil}`);
  }
  expect(readFileSync(saved(emit(odd, "script").text, "a.sh"), "utf8")).toContain(
    `--grammar '${evil}'`,
  );
});

test("a key and a port from the environment, an alias and a relative wrapper all survive", async (context) => {
  const { run } = await tuned(context);
  const odd = {
    ...run,
    command: { ...run.command, directory: "/srv" },
    environment: { LLAMA_API_KEY: "<hidden>", LLAMA_ARG_PORT: "9000" },
    serverCommand: ["./wrap.sh", "llama-server", "-m", "a.gguf", "--alias", "qwen3:8b"],
  };
  const { text } = emit(odd, "script");
  expect(text).toContain('export LLAMA_API_KEY="${LLAMA_API_KEY:?}"\nexport LLAMA_ARG_PORT=9000\n');
  expect(text).toContain("exec /srv/wrap.sh llama-server");
  expect(parseYaml(emit(odd, "llama-swap").text).models["qwen3:8b"].env).toEqual([
    "LLAMA_API_KEY=${env.LLAMA_API_KEY}",
  ]);
  expect(emit(odd, "preset").omitted).toContain("--alias qwen3:8b (ask for qwen3-8b)");
});

test("a script takes llama-swap's port from a variable, and starts where relative paths do", () => {
  const won = storedRun("tune-command");
  const serverCommand = [
    "env",
    "LD_LIBRARY_PATH=./lib",
    "llama-server",
    "-m",
    "a.gguf",
    "--port",
    "${PORT}",
  ];
  const { text } = emit(
    { ...won, serverCommand, command: { ...won.command, directory: "/my srv" } },
    "script",
  );
  expect(text).toContain("cd '/my srv' || exit\n");
  expect(text).toContain('--port "${PORT:-8080}"');
  expect(emit(won, "script").text).not.toContain("\ncd ");
  expect(emit(storedRun("tune-embedded"), "script").text).toContain("# The baseline, unchanged");
});

test("a file claims the gain only for the program that it was proven in", () => {
  const won = storedRun("tune-command");
  expect(emit(won, "script").text).toMatch(/x as fast/);
  for (const { text } of [emit(won, "modelfile"), emit({ ...won, verified: "no" }, "script")]) {
    expect(text).not.toMatch(/as fast/);
    expect(text).toContain("not proven in this program");
  }
});

test("each format holds drafting, or lists it as left out", () => {
  const won = storedRun("tune-command");
  const drafting = ["--spec-type", "ngram-mod", "--spec-type", "draft-simple", "-md", "d.gguf"];
  const run = {
    ...won,
    serverCommand: ["llama-server", "-m", "a.gguf", ...drafting],
    command: { ...won.command, directory: "/srv" },
  };
  for (const format of ["script", "llama-swap"])
    expect(emit(run, format).text).toMatch(/ngram-mod.*draft-simple.*-md \/srv\/d.gguf/s);
  expect(emit(run, "preset").text).toContain(
    "spec-type = ngram-mod,draft-simple\nmd = /srv/d.gguf",
  );
  expect(emit(run, "modelfile").omitted).toEqual(
    expect.arrayContaining(["--spec-type ngram-mod", "-md /srv/d.gguf"]),
  );
});

test("a model's command unsets the variables that its trials lacked, but not the key", async (context) => {
  const shell = llamatach({ LLAMA_ARG_THREADS: "9", LLAMA_API_KEY: "k" });
  const engine = build(context, "v0.4.0");
  const run = await shell.json("tune", await tinyModel(), SHORT, "--engine", engine);
  expect(run.serverCommand.slice(0, 4)).toEqual([
    "env",
    "-u",
    "LLAMA_ARG_THREADS",
    join(engine, "llama-server"),
  ]);
  expect(emit(run, "script").text).toContain("exec env -u LLAMA_ARG_THREADS /");
});
