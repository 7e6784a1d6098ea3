import fc from "fast-check";
import { expect, test } from "vitest";
import { parseRecord } from "../support/runs.ts";
import { sharedFileOf } from "../../src/features/share/shared-file.ts";
import { storedRun } from "../runs/stored.ts";

const AWKWARD = [
  "<script>",
  "a|b",
  "=1+1",
  "$(x)",
  "../../.git/config",
  "-rf",
  "@all fixes #1",
  "模型",
  "\u009b2J\u202e",
  "x".repeat(999),
  "",
];

test.for(["llamatach", "dyno"])(
  "in %s's layout, any name gives a safe path, title and text",
  (layout) => {
    const name = fc.oneof(fc.constantFrom(...AWKWARD), fc.string({ unit: "binary" }));
    fc.assert(
      fc.property(name, (text) => {
        const run = storedRun("tune-command");
        run.model.name = run.model.quant = run.model.path = run.hardware.cpu.name = text || " ";
        const { path, sparePath, title, content } = sharedFileOf(run, layout);
        for (const one of [path, sparePath ?? path])
          expect(one).toMatch(/^results\/\w[\w.-]*\/\w[\w.-]{0,249}\.json$/);
        expect(title).toMatch(/^[\w .:+()-]{1,200}$/);
        expect(content).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
        expect(() => parseRecord(content)).not.toThrow();
      }),
      { seed: 1, numRuns: 60 },
    );
  },
);

test("a run on the CPU is filed under its CPU", () => {
  expect(sharedFileOf(storedRun("bench"), "llamatach").path).toBe(
    "results/cpu-amd-epyc/dense_q4_k_s_20261225-130927-652c.json",
  );
});
