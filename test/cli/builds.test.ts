import { expect, test } from "vitest";
import { build } from "../support/needs.ts";
import { expectValidRun, llamatach, SHORT, scriptedBuild, tinyModel } from "./llamatach.ts";
import { expectServerAnswers, printedCommand } from "./server.ts";

const model = await tinyModel({}, `it's a "модель", $(x).gguf`);

test.for(["5649", "6999", "9222", "v0.4.0"])(
  "bench and tune work on llama.cpp %s, and the printed command starts its server",
  async (name, context) => {
    const engine = ["--engine", build(context, name)];
    const cli = llamatach();
    const flags = ["--ctk", "q8_0", "--ctv", "q8_0", "--ubatch", "128", "--ctx", "1024"];
    const { results } = await cli.json("bench", model, engine, SHORT, flags);
    expect(results).toMatchObject([
      { measuredBy: "llama-bench", settings: { fa: true, ubatch: 128 } },
    ]);
    expect(results[0].pp.samples).toHaveLength(3);

    const { status, stdout, stderr } = await cli.run("tune", model, engine, SHORT);
    expect(status, stderr).toBe(0);
    const run = cli.stored().find(({ kind }) => kind === "tune");
    expectValidRun(run);
    expect(run).toMatchObject({ verified: "load", winner: { measuredBy: "llama-server" } });
    expect(run.trials.filter(({ status }) => status === "failed")).toEqual([]);
    await expectServerAnswers(printedCommand(stdout));
  },
);

test("bench compares two builds, and one that crashes fails alone", async (context) => {
  const real = build(context, "9222");
  const crashing = scriptedBuild(
    `case "$*" in *' -r '*) kill -SEGV $$;; esac; exec '${real}/llama-bench' "$@"`,
  );
  const engines = [real, build(context, "v0.4.0"), crashing].flatMap((one) => ["--engine", one]);
  const { status, stdout } = await llamatach().run("bench", model, engines, SHORT, "--json");
  const [first, second, third] = JSON.parse(stdout).results;
  expect(status).toBe(1);
  expect(first.comparison).toBeNull();
  const seconds = ({ pp, tg }, run) => 256 / pp.samples[run] + 16 / tg.samples[run];
  const product = [0, 1, 2].reduce(
    (all, run) => (all * seconds(first, run)) / seconds(second, run),
    1,
  );
  expect(second.comparison.ratio).toBeCloseTo(Math.cbrt(product));
  expect(third).toMatchObject({
    pp: null,
    failure: { kind: "crash", message: "Ended by SIGSEGV" },
  });
});

test("a crash and a hang each fail their trial, and the search goes on", async (context) => {
  const engine = scriptedBuild(`case "$*" in
    *q4_0*) kill -ABRT $$;;
    *'-ub 128'* | *,128*) exec sleep 600;;
  esac
  exec '${build(context, "v0.4.0")}/llama-bench' "$@"`);
  const run = await llamatach().json("tune", model, "--engine", engine, SHORT, "--timeout", "3s");
  const kinds = run.trials.flatMap(({ failure }) => failure?.kind ?? []);
  expect(new Set(kinds)).toEqual(new Set(["crash", "timeout"]));
  expect(run).toMatchObject({ status: "done", verified: "no" });
});

test("ik_llama.cpp's switches are refused on llama.cpp, with the reason", async (context) => {
  const engine = ["--engine", build(context, "9222")];
  const { status, stderr } = await llamatach().run("bench", model, engine, "--amb");
  expect(status).toBe(2);
  expect(stderr).toContain("--amb is a switch of ik_llama.cpp");
});

test("run falls back to the embedded engine without a server, and says so", async (context) => {
  const engine = scriptedBuild(`exec '${build(context, "9222")}/llama-bench' "$@"`);
  const run = await llamatach().json("run", model, "--engine", engine, "-n", "4");
  expect(run.engine).toBe("embedded");
  expect(run.warnings.map(({ id }) => id)).toContain("no-server");
});
