// The real SDK against a mock, since LM Studio has no package.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { expectValidRun, llamatach, tinyModel } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { FILE, KEY, USERS_MODEL } from "./lmstudio-mock.ts";
import { homeWithLmStudio } from "./setup.ts";

const SHORT = ["--prompt-tokens", "256", "--gen-tokens", "8"];
const UBATCH = "llm.load.llama.physicalBatchSize";
const OFFLOAD = "llm.load.llama.acceleration.offloadRatio";
const cliOf = ({ home }, env = {}) => llamatach({ HOME: home, ...env });
const flat = (text) => text.replace(/\s+/g, " ");

/** A PATH on which there seems to be a GPU with room to spare. */
function withGpu() {
  const folder = tempFolder();
  const table =
    "index, name, memory.total [MiB], memory.free [MiB]\n0, NVIDIA L4, 23034 MiB, 22000 MiB";
  const script = `#!/bin/sh\ncase "$*" in *query-gpu*) echo "${table}";; esac\n`;
  writeFileSync(join(folder, "nvidia-smi"), script, { mode: 0o755 });
  return { PATH: `${folder}:/usr/bin:/bin` };
}

test("a model of its store is tuned there, from the user's own copy, which stays loaded", async () => {
  const studio = await homeWithLmStudio();
  studio.load(USERS_MODEL, { [UBATCH]: 4, "llm.load.contextLength": 1024 });
  const cli = cliOf(studio);
  const { status, stdout, stderr } = await cli.run("tune", KEY, SHORT);
  expect(status, stderr).toBe(0);
  const [run] = cli.stored();
  expectValidRun(run);
  expect(run).toMatchObject({
    gain: { verdict: "faster" },
    baseline: { engine: studio.lms, settings: { ubatch: 4 } },
    workload: { ctx: 1024 },
  });
  expect(flat(stdout)).toContain(`Physical Batch Size ${run.winner.settings.ubatch}`);

  const identifiers = (name) =>
    studio.calls.filter(({ endpoint }) => endpoint === name).map((one) => one.identifier);
  expect(identifiers("loadModel").filter((one) => !one.startsWith("llamatach-"))).toEqual([]);
  expect(identifiers("unloadModel")).toEqual(identifiers("loadModel"));
  expect([...studio.loaded.keys()]).toEqual([USERS_MODEL]);
  expect(existsSync(`${studio.lms}.started`)).toBe(false);
  expect((await cli.json("bench", "--from", run.id, "--runs", "1")).results[0].engine).toBe(
    studio.lms,
  );
});

test("a model's whole name, which ends in .gguf, chooses LM Studio too", async () => {
  const studio = await homeWithLmStudio();
  const { engines } = await cliOf(studio).json("tune", FILE, SHORT, "--dry-run");
  expect(engines.map(({ id }) => id)).toEqual([studio.lms]);
});

test("doctor names a partial offload, and tune ends it", async () => {
  const cli = cliOf(await homeWithLmStudio({ [OFFLOAD]: 0.5 }), withGpu());
  const { findings } = await cli.json("doctor", KEY);
  expect(findings.find(({ id }) => id === "lmstudio-partial-offload").evidence).toContain(
    "2 of the model's 4 layers",
  );
  const { handover } = await cli.json("tune", KEY, SHORT);
  expect(handover[0].values).toContainEqual({ label: "GPU Offload", value: "4" });
});

test("a conversation with tools goes through the SDK", async () => {
  const studio = await homeWithLmStudio();
  const call = { id: "1", type: "function", function: { name: "look", arguments: '{"at":"sky"}' } };
  const messages = [
    { role: "user", content: "Look up." },
    { role: "assistant", content: "", tool_calls: [call] },
    { role: "tool", tool_call_id: "1", content: "It is blue." },
  ];
  const file = join(tempFolder(), "requests.jsonl");
  writeFileSync(
    file,
    JSON.stringify({
      messages,
      tools: [{ type: "function", function: { name: "look" } }],
      max_tokens: 20,
    }),
  );
  await cliOf(studio).json("bench", KEY, "--workload", file, "--runs", "1");
  const { history } = studio.calls.findLast(({ endpoint }) => endpoint === "predict");
  expect(history.messages.map(({ content }) => content.at(-1).type)).toEqual([
    "text",
    "toolCallRequest",
    "toolCallResult",
  ]);
});

test.for([
  [1, 0],
  [2, 1],
])(
  "a catalogue's model is timed only if the file that loads is the one named: %i",
  async ([sizeBytes, status]) => {
    const studio = await homeWithLmStudio();
    const named = {
      ...studio.info,
      modelKey: "maker/tiny",
      path: "maker/tiny",
      indexedModelIdentifier: "maker/tiny",
    };
    studio.variants = [
      { ...named, modelKey: "maker/tiny@q4_k", indexedModelIdentifier: `maker/tiny@${FILE}` },
    ];
    studio.info = { ...named, sizeBytes, variants: ["maker/tiny@q4_k"] };
    const ended = await cliOf(studio).run("bench", KEY, SHORT, "--runs", "1");
    expect([ended.status, flat(ended.stderr).includes("loaded another file")]).toEqual([
      status,
      status === 1,
    ]);
  },
);

test.for(["SIGKILL", "SIGINT"])("our copy is unloaded after %s", async (signal) => {
  const studio = await homeWithLmStudio();
  studio.load(USERS_MODEL);
  const { child, done } = cliOf(studio).start("bench", KEY, "--gen-tokens", "1000");
  await vi.waitUntil(() => studio.calls.some(({ rawPrompt }) => rawPrompt), {
    timeout: 60_000,
    interval: 5,
  });
  expect(studio.loaded.size).toBe(2);
  child.kill(signal);
  await done;
  await vi.waitFor(() => expect([...studio.loaded.keys()]).toEqual([USERS_MODEL]), {
    timeout: 20_000,
  });
});

test("detect lists it, and neither starts nor calls it", async () => {
  const studio = await homeWithLmStudio();
  expect((await cliOf(studio).json("detect", "--engine", "lmstudio")).engines).toMatchObject([
    { kind: "LM Studio" },
  ]);
  expect([studio.calls, existsSync(`${studio.lms}.started`)]).toEqual([[], false]);
});

const outside = await tinyModel();
test.for([
  [
    "not running",
    (studio) => writeFileSync(join(studio.lms, "../../.internal/http-server.json"), ""),
    [KEY],
    /not running. Open it/,
  ],
  ["too old", { version: "0.3.9" }, [KEY], /0.3.9 is older than 0.4. Update it/],
  [
    "of another protocol",
    { info: { type: "llm" } },
    [KEY],
    /not those that its SDK expects. Update/,
  ],
  ["busy", { status: "generating" }, [KEY], /busy: the-users-copy is answering.*Let it finish/],
  ["full", { fits: false }, [KEY], /no room for another 1.*eject the-users-copy/],
  ["locked", { token: "other" }, [KEY], /token is required.*LM_API_TOKEN/],
  [
    "deaf to a setting",
    { ignores: UBATCH },
    [KEY, "--ubatch", "64"],
    /another Physical Batch Size/,
  ],
  [
    "without the model",
    {},
    [outside, "--engine", "lmstudio"],
    /not among LM Studio's models.*lms import/,
  ],
])("one that is %s gets the cause and the fix", async ([, change, args, message]) => {
  const studio = await homeWithLmStudio();
  studio.load(USERS_MODEL);
  if (typeof change === "function") change(studio);
  else Object.assign(studio, change);
  const { status, stderr } = await cliOf(studio).run("bench", args, SHORT);
  expect(status).not.toBe(0);
  expect(flat(stderr)).toMatch(message);
  expect([...studio.loaded.keys()]).toEqual([USERS_MODEL]);
});

test("one that is missing is said to be", async () => {
  const { status, stderr } = await llamatach({ HOME: tempFolder() }).run(
    "bench",
    outside,
    "--engine",
    "lmstudio",
  );
  expect([status, flat(stderr)]).toEqual([
    2,
    expect.stringContaining("LM Studio is not installed"),
  ]);
});
