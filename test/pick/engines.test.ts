/** `pick` on real engines, over files that llama-quantize makes of one random model. */
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { expectValidRun, llamatach, SHORT, tinyModel } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";

async function quantised(context) {
  const engine = build(context, "v0.4.0", "llama-quantize");
  const original = await tinyModel({ quant: "f16" }, "tiny-F16.gguf");
  const folder = dirname(original);
  for (const quant of ["Q8_0", "Q2_K"]) {
    const args = [original, join(folder, `tiny-${quant}.gguf`), quant];
    execFileSync(join(engine, "llama-quantize"), args, { stdio: "ignore" });
  }
  return { engine, folder, original };
}

const contentsOf = (folder) =>
  readdirSync(folder).map((name) => [name, statSync(join(folder, name)).ctimeMs]);

test("it measures a folder's files, leaves them alone, and ends with a tune that runs", async (context) => {
  const { engine, folder } = await quantised(context);
  const [cli, before, page] = [llamatach(), contentsOf(folder), join(tempFolder(), "pick.html")];
  const { status, stdout, stderr } = await cli.run(
    "pick",
    folder,
    "--engine",
    engine,
    SHORT,
    "-o",
    page,
  );
  expect(status, stderr).toBe(0);
  expect(contentsOf(folder)).toEqual(before);

  const [run] = cli.stored();
  expectValidRun(run);
  expect(run.candidates.flatMap(({ problem }) => problem ?? [])).toEqual([]);
  const [f16, q8, q2] = run.candidates;
  expect(f16).toMatchObject({ name: "tiny-F16.gguf", fits: true, kld: { mean: 0 }, agreement: 1 });
  expect(q8.kld.low).toBeGreaterThan(0);
  expect(q8.kld.high).toBeLessThan(0.05);
  expect(q2.kld.low).toBeGreaterThan(0.05);
  expect(q2.agreement).toBeLessThan(q8.agreement);
  expect([f16.name, q8.name]).toContain(run.choice);
  expect(stdout).toMatch(/^Q2_K .* loses too much$/m);
  expect(stdout.replace(/\s+/g, " ")).toContain("from those of F16 (the most precise given)");
  expect(readFileSync(page, "utf8")).not.toContain(folder);

  const words = stdout
    .slice(stdout.indexOf("llamatach tune"))
    .replaceAll("\\\n", "")
    .trim()
    .split(/\s+/);
  const plan = await cli.json(words.slice(1), "--dry-run");
  expect(plan).toMatchObject({ model: { path: join(folder, run.choice) }, workload: run.workload });
  expect(plan.engines[0].id).toBe(run.engines[0].id);
});

test("a named reference need not be a candidate, and the user's text is measured but not kept", async (context) => {
  const { engine, folder, original } = await quantised(context);
  const text = join(tempFolder(), "notes.txt");
  const cli = llamatach();
  const args = [
    "pick",
    join(folder, "tiny-Q2_K.gguf"),
    "--reference",
    original,
    "--text",
    text,
    "--engine",
    engine,
    ...SHORT,
  ];
  writeFileSync(text, "Confidential words.");
  expect(await cli.run(args)).toMatchObject({ status: 2, stderr: expect.stringMatching(/tokens/) });

  writeFileSync(
    text,
    Array.from({ length: 300 }, (_, index) => `Confidential ${index}.`).join(" "),
  );
  const run = await cli.json(args);
  expect(run).toMatchObject({
    choice: null,
    groups: [{ reference: { name: "tiny-F16.gguf", named: true } }],
  });
  expect(run.candidates).toMatchObject([
    { tg: expect.any(Number), kld: { mean: expect.any(Number) } },
  ]);
  expect(JSON.stringify(cli.stored())).not.toContain("Confidential");
  const shared = (await cli.run("report", run.id, "--format", "markdown")).stdout;
  expect(shared).toContain("No file stays within the allowed loss of quality (0.05)");
  expect(shared).not.toContain("notes");
});

test("different models get speeds and the reason that they have no loss", async () => {
  const models = [await tinyModel({}, "deep.gguf"), await tinyModel({ layers: 1 }, "shallow.gguf")];
  const cli = llamatach();
  const { status, stdout, stderr } = await cli.run("pick", models, SHORT);
  expect(status, stderr).toBe(0);
  expect(stdout.replace(/\s+/g, " ")).toMatch(
    /shallow has other dimensions.* speed and memory only/,
  );
  const timed = { fits: true, tg: expect.any(Number), kld: null, agreement: null };
  expect(cli.stored()[0].candidates).toMatchObject([timed, timed]);
});
