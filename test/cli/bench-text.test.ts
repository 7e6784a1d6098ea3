import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { llamatach, tinyModel } from "./llamatach.ts";

const template = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:";
const model = await tinyModel({ metadata: { "tokenizer.chat_template": template } });
const on = (context) => [model, "--engine", build(context, "v0.4.0"), "-t", "1"];

const requests = join(tempFolder(), "requests.jsonl");
const messages = [{ role: "user", content: "confidential words ".repeat(4) }];
writeFileSync(requests, JSON.stringify({ messages, max_tokens: 48, temperature: 0 }));
/** A model guesses its own greedy tokens. */
const DRAFTING = ["--drafting", `draft-simple:file=${model},length=4`];

test("bench times a file with a drafter, stores none of it, and replays it", async (context) => {
  const cli = llamatach();
  const flags = [...DRAFTING, "--workload", requests, "-r", "2", "--save-baseline", "main"];
  const run = await cli.json("bench", on(context), flags);
  const [{ load, settings, roofline }] = run.results;
  expect(load).toMatchObject({ users: 1, requests: 2, failed: 0, cachedShare: 0 });
  expect(load.acceptedShare).toBeGreaterThan(0);
  expect(roofline).toMatchObject({ drafting: true, share: null });
  expect(run.workload.genTokens).toBe(48);
  const { stdout } = await cli.run("report", run.id);
  expect(stdout).toMatch(/of\s+the\s+drafted\s+tokens/);
  expect(stdout).toMatch(/--drafting\s[^]*draft-simple:[^]*--workload\s/);

  const again = await cli.json("bench", "--from", run.id, "-r", "1");
  expect(again).toMatchObject({ workload: run.workload, results: [{ settings }] });
  const gated = await cli.json("bench", on(context), "-r", "1", "--baseline", "main");
  const { version } = run.workload.text;
  expect(gated.rows.map(({ name }) => name)).toEqual([`pp file ${version}`, `tg file ${version}`]);
  expect(JSON.stringify(cli.stored())).not.toContain("confidential");

  // The text no longer fits whole, which shows only as it is sent.
  const ctx = String(run.workload.promptTokens + 32);
  const cut = await cli.run("bench", on(context), "-r", "1", "--baseline", "main", "--ctx", ctx);
  expect(cut).toMatchObject({ status: 2, stderr: expect.stringContaining("The workloads differ") });
});

test("bench warns of drafting on random tokens", async (context) => {
  const lengths = ["--prompt-tokens", "8", "-n", "8", "-r", "1"];
  const run = await llamatach().json("bench", on(context), DRAFTING, lengths);
  expect(run.warnings.map(({ id }) => id)).toContain("drafting-on-random-tokens");
  expect(run.results[0].load).toBeUndefined();
});

test("doctor keeps a run's drafter and text, and tries it without the drafter and the small cache", async (context) => {
  const cli = llamatach();
  const flags = [...DRAFTING, "--ctk", "q8_0", "--workload", requests, "-r", "1"];
  const { id, results, workload } = await cli.json("bench", on(context), flags);
  const kept = { text: `file ${workload.text.version}`, settings: results[0].settings };
  const said = (run, rule) =>
    JSON.stringify([...run.findings, ...run.notes].filter((one) => one.id === rule));

  const live = await cli.json("doctor", "--from", id);
  expect(live).toMatchObject(kept);
  expect(said(live, "slow-drafter")).toMatch(/(trial of|pairs with) drafting off/);
  expect(said(live, "quantised-cache")).toMatch(/(trial of|pairs with) -ctk f16/);
  const read = await cli.json("doctor", id);
  expect(read).toMatchObject(kept);
  expect(said(read, "slow-drafter")).toContain("drafted tokens were accepted");
  expect(read.findings).toContainEqual(
    expect.objectContaining({ id: "quantised-cache", gain: null }),
  );
});
