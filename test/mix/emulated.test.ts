import { expect, test } from "vitest";
import { emulatedMix } from "../../src/features/mix/bases/emulated.ts";
import { QemuLog } from "../../src/features/mix/bases/qemu-log.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { ARM, compile, counts, DOT, MAIN, program, sum, without } from "./programs.ts";

const SCALAR = `
.global dot
.type dot, %function
dot:  movi v0.2s, 0
      mov x3, 0
1:    ldr s1, [x0, x3, lsl 2]
      ldr s2, [x1, x3, lsl 2]
      add x3, x3, 1
      fmadd s0, s1, s2, s0
      cmp x2, x3
      b.ne 1b
      ret
.size dot, . - dot
`;
const scalarCounts = (n, calls = 1) => ({
  load: 2 * n * calls,
  integer: (2 * n + 1) * calls,
  "scalar-float": n * calls,
  branch: (n + 1) * calls,
  neon: calls,
});

async function emulate(context, argv, request = {}) {
  await program(context, "qemu-aarch64");
  return emulatedMix(localTarget, { argv }, { functions: ["dot"], loops: 1, ...request });
}

test.for(["-static", "-pie", "-no-pie"])(
  "a scalar dot product has exactly the mix of its loop: %s",
  async (link, context) => {
    const path = await compile(context, ARM, { "dot.s": SCALAR, "main.c": MAIN }, link);
    const { mix, exitCode, output } = await emulate(context, [path, "1000", "3"]);
    expect(counts(mix)).toEqual(scalarCounts(1000, 3));
    expect(mix).toMatchObject({ basis: "emulated", vectorShare: 0, instructions: 18_009 });
    expect(mix.loops[0].classes).toEqual({
      load: 2 / 6,
      integer: 2 / 6,
      "scalar-float": 1 / 6,
      branch: 1 / 6,
    });
    expect([exitCode, output]).toEqual([0, "done at 12.5 tokens/s\n"]);
  },
);

test("the compiler's scalar loop is that loop too, and its vectorised one is Neon", async (context) => {
  const sources = { "dot.c": DOT, "main.c": MAIN };
  const scalar = await emulate(context, [
    await compile(context, ARM, sources, "-O2 -fno-tree-vectorize -ffast-math"),
    "4096",
  ]);
  expect(counts(scalar.mix.loops[0])).toEqual({
    load: 8192,
    integer: 8192,
    "scalar-float": 4096,
    branch: 4096,
  });
  const { mix } = await emulate(context, [
    await compile(context, ARM, sources, "-O3 -ffast-math"),
    "4096",
  ]);
  expect(mix.arithmetic).toEqual({ neon: 1 });
  expect(counts(mix.loops[0]).neon).toBe(1024);
});

test("an SVE loop runs half as often at each doubling of the length", async (context) => {
  const flags = "-O3 -ffast-math -march=armv8.2-a+sve -static";
  const path = await compile(context, ARM, { "dot.c": DOT, "main.c": MAIN }, flags);
  for (const sveBits of [128, 512, 2048]) {
    const { mix } = await emulate(context, [path, "4096"], { sveBits });
    expect(mix).toMatchObject({ sveBits, vectorShare: 1, arithmetic: { sve: 1 } });
    expect(counts(mix.loops[0]).branch).toBe((4096 * 32) / sveBits);
  }
});

test("a library loaded late is counted exactly, over several threads", async (context) => {
  const library = await compile(context, ARM, { "dot.s": SCALAR }, "-shared", "libdot.so");
  const main = `
    #include <dlfcn.h>
    #include <pthread.h>
    float a[500], (*dot)(float *, float *, long);
    void *work(void *none) { for (int i = 0; i < 20; i++) dot(a, a, 500); return none; }
    int main(int argc, char **argv) {
      pthread_t threads[3];
      dot = dlsym(dlopen(argv[1], RTLD_NOW), "dot");
      for (int i = 0; i < 3; i++) pthread_create(threads + i, 0, work, 0);
      for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
    }`;
  const path = await compile(context, ARM, { "main.c": main }, "-O1");
  const { mix } = await emulate(context, [path, library], { functions: [] });
  const dot = mix.functions.find(({ name }) => name === "dot");
  expect(dot.library).toBe("libdot.so");
  expect(counts(dot)).toEqual(scalarCounts(500, 60));
  expect(new Set(mix.functions.map((one) => one.library))).toEqual(
    new Set(["libdot.so", "libc.so.6", "ld-linux-aarch64.so.1", "program"]),
  );
  expect(sum(mix.classes)).toBeCloseTo(1, 9);
});

test("a shorter run can be taken off, and failures say why", async (context) => {
  const path = await compile(context, ARM, { "dot.s": SCALAR, "main.c": MAIN }, "-O2");
  const minus = { argv: [path, "100", "2"] };
  const { mix } = await emulate(context, [path, "100", "3"], { minus, functions: [] });
  expect(mix.functions.map(({ name }) => name)).toEqual(["dot", "main"]);
  expect(counts(mix.functions[0])).toEqual(scalarCounts(100));

  expect((await emulate(context, [path, "1", "1", "3"])).exitCode).toBe(3);
  const argv = [path, "1"];
  await expect(emulate(context, argv, { functions: ["absent"] })).rejects.toMatchObject({
    code: "function-not-found",
  });
  await expect(emulate(context, argv, { sysroot: "/none" })).rejects.toMatchObject({
    code: "no-sysroot",
  });
  await expect(emulatedMix(without(/qemu/), { argv })).rejects.toMatchObject({ code: "no-qemu" });
  await expect(emulate(context, [process.execPath])).rejects.toMatchObject({ code: "not-arm" });
});

test("the log is read without Capstone's text, and a block that was stopped does not count", () => {
  const trace = "Trace 0: 0x7f00 [0000000001009331/00000000004008a0/00000001/00000200] dot";
  const stopped = "Stopped execution of TB chain before 0x7f00 [00000000004008a0] dot";
  const log = new QemuLog();
  const lines = ["IN: dot", "0x004008a0:  ", "OBJD-T: 5f0000f1cd010054", "", trace, stopped, trace];
  for (const line of [...lines, `7 futex(0x10,FUTEX_WAIT,1)${trace}`]) log.read(line);
  expect([...log.executed().get(null)]).toMatchObject([
    [0x4008a0, { word: 0xf100005f, count: 2 }],
    [0x4008a4, { word: 0x540001cd, count: 2 }],
  ]);
});
