/** Workloads of text and drafting, on real engines. Greedy random weights loop, which an n-gram drafter can guess. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { expectValidRun, llamatach, tinyModel } from "./llamatach.ts";

const TEMPLATE =
  "{% for m in messages %}<{{ m.role }}>{{ m.content }}\n{% endfor %}{% if add_generation_prompt %}<assistant>{% endif %}";
const model = await tinyModel({
  contextLimit: 32_768,
  metadata: { "tokenizer.chat_template": TEMPLATE },
});
const PINS = ["t=1", "ub=512", "fa=on", "cache=f16"].flatMap((pin) => ["--pin", pin]);
const server = (context) => join(build(context, "v0.4.0"), "llama-server");

function requestFile(contents, fields = {}) {
  const path = join(tempFolder(), "requests.jsonl");
  const lines = contents.map((content) =>
    JSON.stringify({ messages: [{ role: "user", content }], ...fields }),
  );
  writeFileSync(path, lines.join("\n"));
  return path;
}

const SECRETS = Array.from({ length: 8 }, (_, index) => `confidential request number ${index}`);

test("a chat model is tuned on mixed text, which shrinks to a slot and says so", async (context) => {
  const command = [server(context), "-m", model, "-c", "4096", "-np", "2"];
  const cli = llamatach();
  const { status, stdout, stderr } = await cli.run(
    "tune",
    PINS,
    "--pin",
    "drafting=off",
    "--",
    command,
  );
  expect(status, stderr).toBe(0);
  const [run] = cli.stored();
  expectValidRun(run);
  expect(run.workload).toMatchObject({ ctx: 4096, text: { name: "mixed", room: 2048 } });
  expect(run.gains.map(({ kind }) => kind)).toEqual(["chat", "edit", "new-code", "rag", "agent"]);
  expect(run.warnings.map(({ id }) => id)).toContain("workload-fitted");
  expect(run.standard.workload).toMatchObject({ promptTokens: 512, genTokens: 128 });
  expect(stdout.split("\n").slice(-23).join("\n")).toMatch(/Keep your command/);
});

test("the command's own drafter is timed on the user's text, against none, and the text is not stored", async (context) => {
  const cli = llamatach();
  const path = requestFile(SECRETS, { temperature: 0, max_tokens: 300 });
  const command = [server(context), "-m", model, "-c", "1024", "--spec-type", "ngram-simple"];
  const { status, stderr } = await cli.run("tune", PINS, "--workload", path, "--", command);
  expect(status, stderr).toBe(0);
  const [run] = cli.stored();
  expectValidRun(run);
  const drafting = run.trials.filter(({ stage }) => stage === "drafting");
  expect(drafting.slice(0, 2)).toMatchObject([
    { status: "ok", settings: { drafting: [] } },
    { status: "ok", settings: { drafting: [{ kind: "ngram-simple" }] } },
  ]);
  expect(drafting.length).toBeLessThanOrEqual(4);
  expect(run.standard.settings.drafting).toEqual([]);
  expect(JSON.stringify(run)).not.toContain("confidential");
});

test("the embedded engine answers text, and claims nothing of drafting", async () => {
  const path = requestFile(SECRETS, { temperature: 0, max_tokens: 200 });
  const run = await llamatach().json("tune", model, PINS, "--workload", path);
  expect(run.workload.text.name).toBe("file");
  expect(run.trials.flatMap(({ settings }) => settings.drafting ?? [])).toEqual([]);
  expect(run.trials.at(-1)).toMatchObject({ stage: "drafting", status: "ok" });
});

test("a request that is too long is refused by its line, and --draft needs text", async (context) => {
  const cli = llamatach();
  const flags = [model, "--engine", build(context, "v0.4.0"), "--ctx", "256", ...PINS];
  const long = await cli.run("tune", flags, "--workload", requestFile(["short", "xq".repeat(300)]));
  expect([long.status, long.stderr]).toEqual([
    2,
    expect.stringMatching(/Line 2 of\s.*\shas\s6\d\d\stokens/s),
  ]);
  const random = await cli.run(
    "tune",
    flags,
    "--gen-tokens",
    "8",
    "--prompt-tokens",
    "8",
    "--draft",
    model,
  );
  expect([random.status, random.stderr]).toEqual([2, expect.stringMatching(/only on real text/)]);
});

test("a request that the template refuses is named at the first load, and its text is not stored", async (context) => {
  const cli = llamatach();
  const path = join(tempFolder(), "requests.jsonl");
  const call = { role: "assistant", tool_calls: [{ confidential: 1 }] };
  writeFileSync(
    path,
    JSON.stringify({
      messages: [{ role: "user", content: "a" }, call, { role: "tool", content: "b" }],
    }),
  );
  const { status, stderr } = await cli.run(
    "tune",
    model,
    "--engine",
    build(context, "v0.4.0"),
    "--workload",
    path,
  );
  expect([status, stderr]).toEqual([2, expect.stringMatching(/Line 1 of\s.*\schat\stemplate/s)]);
  expect(cli.stored()).toMatchObject([{ status: "failed", trials: [] }]);
  expect(JSON.stringify(cli.stored())).not.toContain("confidential");
});

test("replies of one token are timed, and fail nothing", async (context) => {
  const path = requestFile(SECRETS, { max_tokens: 1 });
  const run = await llamatach().json(
    "tune",
    model,
    "--engine",
    build(context, "v0.4.0"),
    PINS,
    "--workload",
    path,
  );
  expectValidRun(run);
  expect([run.workload.genTokens, run.trials.flatMap(({ failure }) => failure ?? [])]).toEqual([
    1,
    [],
  ]);
});
