import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { cpuLibraries } from "../../bench/mix-oracle/agreement.ts";
import { LlamatachError } from "../../src/system/errors.ts";
import { openCodeFile } from "../../src/features/mix/binary/code-file.ts";
import { functionTable } from "../../src/features/mix/binary/function-table.ts";
import { extensionShares } from "../../src/features/mix/shares/shares.ts";
import { matchNames } from "../../src/features/mix/bases/function-filter.ts";
import { staticMix } from "../../src/features/mix/bases/static.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";
import { ARM, compile, counts, DOT, MAIN, onlyLlvm, program, sum, without } from "./programs.ts";

const library = (name) => cpuLibraries("linux-x64").find((path) => path.endsWith(`-${name}.so`));

test.for([
  ["sse42", "sse"],
  ["sandybridge", "avx"],
  ["haswell", "avx2"],
  ["zen4", "avx512"],
])("the f32 kernel of the %s library is %s", async ([name, extension]) => {
  const { mix } = await staticMix(localTarget, library(name), { functions: ["ggml_vec_dot_f32"] });
  expect(mix.functions.map((one) => one.name)).toEqual(["ggml_vec_dot_f32"]);
  const used = extensionShares(mix).map((one) => one.name);
  expect(["sse", "avx", "avx2", "avx512"].findLast((one) => used.includes(one))).toBe(extension);
  expect(sum(mix.classes)).toBeCloseTo(1, 9);
  expect(mix.instructions).toBeLessThan(1000);
});

test.for([localTarget, onlyLlvm])(
  "a scalar loop has no vector arithmetic, and its source lines",
  async (target, context) => {
    const path = await compile(context, "gcc", { "dot.c": DOT, "main.c": MAIN }, "-O2 -g");
    const { mix } = await staticMix(target, path, { functions: ["dot"], loops: 3 });
    expect(mix).toMatchObject({
      basis: "static",
      vectorShare: 0,
      arithmetic: { "scalar-float": 1 },
    });
    expect(mix.loops).toHaveLength(1);
    expect(counts(mix.loops[0])).toEqual({ load: 1, "scalar-float": 2, integer: 2, branch: 1 });
    expect(mix.loops[0].lines.map(({ source }) => source)).toContainEqual({
      file: "dot.c",
      line: 5,
      text: "sum += a[i] * b[i];",
    });
  },
);

test("a stripped file has the same mix, and its functions keep their bounds", async (context) => {
  const path = await compile(context, "gcc", { "dot.c": DOT, "main.c": MAIN }, "-O2");
  const named = (await staticMix(localTarget, path)).mix;
  execFileSync("strip", [path]);
  const { mix } = await staticMix(localTarget, path);
  expect(mix.classes).toEqual(named.classes);
  const dot = mix.functions.find(({ vectorShare }) => vectorShare === 0);
  expect(dot.name).toMatch(/^program\+0x[\da-f]+$/);
  expect(dot.instructions).toBe(named.functions.find(({ name }) => name === "dot").instructions);
});

test("an archive, and objects for macOS, are read by their labels", async (context) => {
  const object = await compile(context, ARM, { "dot.c": DOT }, "-O3 -ffast-math -c", "dot.o");
  execFileSync("ar", ["rcs", `${object}.a`, object]);
  const { mix } = await staticMix(localTarget, `${object}.a`, { functions: ["dot"], loops: 1 });
  expect(mix.loops[0].arithmetic).toEqual({ neon: 1 });

  const text = "_other:\nret\n_scale:\nfmul v0.4s, v0.4s, v1.4s\nret\n";
  const mac = await compile(
    context,
    "llvm-mc",
    { "a.s": text },
    "-triple=arm64-apple-macos -filetype=obj",
  );
  const apple = await staticMix(localTarget, mac, { functions: ["scale"] });
  expect(counts(apple.mix)).toEqual({ neon: 1, branch: 1 });
});

test("with no objdump for the architecture, the error names its package", async () => {
  const [arm] = cpuLibraries("linux-arm64");
  await expect(staticMix(without(/aarch64|llvm/), arm)).rejects.toMatchObject({
    code: "no-objdump",
    fix: expect.stringContaining("apt install binutils-aarch64-linux-gnu"),
  });
});

test("a name is whole, a pattern, or else a part", () => {
  const names = ["dot", "vec_dot_q4", "ns::Dot<float>", "dot.a"];
  const matched = (asked) => [...matchNames([asked], names)];
  expect(matched("dot")).toEqual(["dot"]);
  expect(matched("vec_*4")).toEqual(["vec_dot_q4"]);
  expect(matched("ns::Dot")).toEqual(["ns::Dot<float>"]);
  expect(matched("DOT_")).toEqual(["vec_dot_q4"]);
  expect(matched("d.t")).toEqual([]);
});

test("a damaged file is read or refused, and never crashes the reader", async (context) => {
  await program(context, "gcc");
  const whole = readFileSync(await compile(context, "gcc", { "dot.c": DOT }, "-O2 -shared"));
  const path = join(tempFolder(), "damaged");
  const read = async (bytes) => {
    writeFileSync(path, bytes);
    try {
      const file = await openCodeFile(localTarget, path);
      if (file?.elf) await functionTable(localTarget, path, file.elf);
      return "read";
    } catch (error) {
      if (error instanceof LlamatachError) return error.code;
      throw error;
    }
  };
  expect(await read(whole.subarray(0, 3000))).toBe("binary-damaged");
  // The headers lie at both ends.
  const change = fc.tuple(fc.integer({ min: -1800, max: 700 }), fc.nat(255));
  const damage = fc.asyncProperty(
    fc.array(change, { minLength: 20, maxLength: 60 }),
    async (changes) => {
      const bytes = Buffer.from(whole);
      for (const [at, value] of changes) bytes[(at + bytes.length) % bytes.length] = value;
      await read(bytes);
    },
  );
  await fc.assert(damage, { seed: 7, numRuns: 100 });
});

test("an intrinsic has the line that calls it, and not its header's", async (context) => {
  const source = `#include <arm_neon.h>
float32x4_t dot(const float *a, int n, float32x4_t sums) {
  for (int i = 0; i < n; i += 4)
    sums = vfmaq_f32(sums, vld1q_f32(a + i), sums);
  return sums;
}`;
  const path = await compile(context, ARM, { "dot.c": source }, "-O2 -g -shared");
  const { mix } = await staticMix(localTarget, path, { functions: ["dot"], loops: 1 });
  const places = mix.loops[0].lines.flatMap(({ source: at }) =>
    at ? `${at.file}:${at.line}` : [],
  );
  expect(new Set(places)).toEqual(new Set(["dot.c:3", "dot.c:4"]));
});
