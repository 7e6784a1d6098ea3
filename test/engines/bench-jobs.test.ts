import fc from "fast-check";
import { expect, test } from "vitest";
import { planJobs } from "../../src/engines/llama/bench-jobs.ts";
import { benchDialect, probe } from "./setup.ts";

/** llama-bench's rows for these arguments: the product of the lists, a prompt before generation. */
function rowsFor(args) {
  let rows = [{}];
  args.forEach((flag, index) => {
    if (!flag.startsWith("-")) return;
    const value = flag === "--no-warmup" ? "" : args[index + 1];
    const values = flag === "-gp" ? [value] : value.split(",");
    rows = rows.flatMap((row) => values.map((one) => ({ ...row, [flag]: one })));
  });
  return rows.flatMap((row) => {
    const depth = Number(row["-d"] ?? 0);
    const [filled, generated = 0] = row["-gp"]?.split(",").map(Number) ?? [];
    return [
      { row, phase: "prompt", tokens: Number(row["-p"]), depth },
      { row, phase: "generation", tokens: Number(row["-n"]), depth },
      { row, phase: "generation", tokens: generated, depth: filled },
    ].filter(({ tokens }) => tokens > 0);
  });
}

const mostly = (usual, other) => fc.constantFrom(usual, usual, usual, other);
const probes = fc.array(
  fc
    .tuple(
      fc.constantFrom("prompt", "generation"),
      fc.record({
        ngl: mostly(0, 9),
        fa: mostly(true, false),
        ctk: mostly("f16", "q8_0"),
        ubatch: fc.constantFrom(128, 256, 512),
        threads: mostly(1, 2),
        threadsBatch: mostly(1, 2),
      }),
      fc.record({ tokens: mostly(8, 16), depth: mostly(0, 32), warmUp: mostly(true, false) }),
    )
    .map((parts) => probe(...parts)),
  { maxLength: 30, size: "max" },
);

test.for(["5649", "9222", "v0.4.0", "ik"])("%s: one row for each probe, and no other", (name) => {
  const dialect = benchDialect(name);
  const property = fc.property(probes, (asked) => {
    const jobs = planJobs(asked, dialect);
    const planned = jobs.flatMap((job) => job.probes.map((one) => asked.indexOf(one)));
    expect(planned.sort((a, b) => a - b)).toEqual([...asked.keys()]);
    for (const job of jobs) {
      const expected = job.probes.map(({ settings, phase, tokens, depth, warmUp }) => ({
        phase,
        tokens,
        depth: dialect.ik && phase === "prompt" ? 0 : depth,
        row: {
          "-ngl": String(settings.ngl),
          "-fa": (name === "v0.4.0" ? ["off", "on"] : ["0", "1"])[Number(settings.fa)],
          "-ctk": settings.ctk,
          "-ub": String(settings.ubatch),
          "-t": String(phase === "prompt" ? settings.threadsBatch : settings.threads),
          "-r": dialect.ik && warmUp ? "3" : "2",
        },
      }));
      expect(rowsFor(job.args)).toMatchObject(expected);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("settings that keep the model loaded share a process, and others do not", () => {
  const dialect = benchDialect("9222");
  const batches = [128, 256, 512].map((ubatch) => probe("prompt", { ubatch }));
  expect(planJobs(batches, dialect)).toHaveLength(1);
  expect(planJobs([probe("prompt"), probe("generation")], dialect)).toHaveLength(1);
  expect(planJobs([probe("prompt"), probe("prompt", { ngl: 1 })], dialect)).toHaveLength(2);
});
