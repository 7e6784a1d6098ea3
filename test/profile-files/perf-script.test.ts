import fc from "fast-check";
import { expect, test } from "vitest";
import { readPerfScript } from "../../src/features/profile/import/perf/script.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { folded, ids, read, total } from "./support.ts";

const frame = (text, address = "1a2b") => `\t${address.padStart(16)} ${text}\n`;
const sampled = (header, ...frames) => `${header}\n${frames.map((one) => frame(one)).join("")}\n`;
const MAIN = "main+0x1f (/opt/app)";

test.for([
  ["app 42 [001] 10.000001:     250000 cpu-clock:pppH: ", "app 42", "cpu-clock", 250000],
  ["Web Content 41/42 10.000001:          7 cycles:u: ", "Web Content 42", "cycles", 7],
  ["a [1] 2: b 42 [003] 10.000001234:          7 cycles: ", "a [1] 2: b 42", "cycles", 7],
  ["Worker 1 42 cpu-clock: ", "Worker 1 42", "cpu-clock", 1],
  ["Worker 1    42       5000 cpu-clock: ", "Worker 1 42", "cpu-clock", 5000],
  ["kworker/u8:2-ev 42 10.000001: cycles:P: ", "kworker/u8:2-ev 42", "cycles", 1],
  [":-1 -1 [000] 10.000001:          3 cycles: ", ":-1 -1", "cycles", 3],
  ["#1 pool 42 10.000001:          3 cycles: ", "#1 pool 42", "cycles", 3],
  [
    "app 42 [000] 10.000001: sched:sched_switch: prev_comm=a ==> b",
    "app 42",
    "sched:sched_switch",
    1,
  ],
  ["app 42 10.000001: ", "app 42", null, 1],
  ["app 10.000001:          9 ", "app", null, 9],
  ["wörker 42 10.000001:          3 cycles: ", "wörker 42", "cycles", 3],
])("reads the header %j", async ([header, thread, event, weight]) => {
  const { profile, warnings } = await read(sampled(header, MAIN));
  expect([profile.threads, profile.event, warnings]).toEqual([[thread], event, []]);
  expect(folded(profile, "weight")).toEqual({ main: weight });
});

test.for([
  ["a::operator()+0x4 (/opt/my app (x86)/lib a.so)", "a::operator()", "lib a.so", true],
  ["f<int (int)>(char) const+0x4 (/opt/smile :)/a.so)", "f<int (int)>(char) const", "a.so", true],
  ["<[u8; 32] as T>::f+0x4 (/opt/a (deleted))", "<[u8; 32] as T>::f", "a", true],
  ["(anonymous namespace)::f (/opt/a+0x1a2b)", "(anonymous namespace)::f", "a", true],
  ["JS:*f (/app/x.js:3) (/tmp/perf-9.map)", "JS:*f (/app/x.js:3)", "perf-9.map", true],
  ["compute.isra.0.cold+0x4 (/opt/a)", "compute", "a", true],
  ["__libc_start_main@@GLIBC_2.34+0x84 (/lib/libc.so.6)", "__libc_start_main", "libc.so.6", true],
  ["[unknown] (/usr/lib/libgomp.so.1.0.0)", "[libgomp.so.1.0.0]", "libgomp.so.1.0.0", false],
  ["[unknown] ([vdso])", "[vdso]", "[vdso]", false],
  ["[unknown] ([unknown])", "[unknown]", null, false],
  ["do_exit+0x9 ([kernel.kallsyms])", "do_exit", "[kernel]", true],
  ["f(int)", "f(int)", null, true],
])("reads the frame %j", async ([text, name, library, known]) => {
  const { profile } = await read(sampled("app 1 1.000000: 1 cycles:", text));
  expect(profile.frames).toEqual([{ name, library, known }]);
});

test("samples weigh by their periods, and one event is merged across kinds of core", async () => {
  const imported = await read(
    sampled("app 1 1.000000:         15 cpu_atom/cycles/P:", "small (/a)") +
      sampled("app 1 1.000001:      82000 cpu_core/cycles:u/:", "big (/a)") +
      sampled("app 1 1.000002:          5 armv8_cortex_a53/cpu_cycles/:", "big (/a)"),
  );
  expect(folded(imported.profile, "weight")).toEqual({ small: 15, big: 82005 });
  expect([imported.profile.event, imported.warnings]).toEqual(["cycles", []]);
});

test("two events are never added, and nothing of the other one is left", async () => {
  const text =
    sampled("b 2 1.000000: 5 cache-misses:", "load (/a)").repeat(2) +
    sampled("a 1 1.000000: 7 cycles:", MAIN);
  const { profile, warnings } = await read(text);
  expect([profile.threads, profile.frames.length]).toEqual([["a 1"], 1]);
  expect(warnings[0].message).toMatch(/shows cycles \(1\) and leaves out cache-misses \(2\)/);
  expect(folded((await read(text, { event: "cache-misses" })).profile)).toEqual({ load: 2 });
  await expect(read(text, { event: "faults" })).rejects.toThrow(
    /only of cache-misses \(2\), cycles/,
  );
});

test("lost samples are counted where they are printed, and are otherwise unknown", async () => {
  const one = sampled("a 1 1.000000: 7 cycles:", MAIN);
  const lost = "a 1 1.000001: PERF_RECORD_LOST lost 21\n";
  expect((await read(lost + one + lost)).profile.lostSamples).toBe(42);
  expect((await read(one)).profile.lostSamples).toBeNull();
});

test("a thread whose name is a number in hexadecimal is no frame", async () => {
  const line =
    "              dd    77  9.000001:          2 cycles:      7fa68b1f2d84 copy+0x4 (/bin/dd)\n";
  expect(folded((await read(line.repeat(3))).profile)).toEqual({ copy: 3 });
});

test("an inlined function is in the library of the function that holds it", async () => {
  const lines = [
    frame("dot (inlined)", "10"),
    "  vec.h:12\n",
    frame("mul (/opt/libggml.so)", "10"),
    frame("start (inlined)", "20"),
    frame("main (/opt/app)", "30"),
  ];
  const imported = await read(`a 1 1.000000: 7 cycles:\n${lines.join("")}\n`.repeat(2));
  const { frames, stacks } = imported.profile;
  expect(stacks.map((stack) => stack.frames.map((index) => frames[index].library))).toEqual([
    ["app", null, "libggml.so", "libggml.so"],
  ]);
  expect(imported.warnings).toEqual([]);
});

test("a sample with no frames still counts, and malformed lines are skipped", async () => {
  const header = "a 1 1.000000: 7 cycles:";
  const text = `${sampled(header, MAIN)}Warning: junk\n${sampled(header)}${header}\n${frame(MAIN)}\t   1a2b mai`;
  const imported = await read(text);
  expect(folded(imported.profile)).toEqual({ main: 2, "[unknown]": 1 });
  expect(imported.warnings[0].message).toBe(
    'Skipped 2 malformed lines. The first starts "Warning: junk".',
  );
});

test("the address that ends a stack which was cut is no frame", async () => {
  const end = frame("[unknown] ([unknown])", "ffffffffffffffff");
  const text = `a 1 1.000000: 7 cycles:\n${frame(MAIN)}${end}\n`;
  expect(folded((await read(text.repeat(2))).profile)).toEqual({ main: 2 });
});

test("samples fall into the phases of their times", async () => {
  const text = ["0.500000", "1.000000", "1.999999", "2.000000", "3.000000"]
    .map((time) => sampled(`a 1 ${time}: 1 cycles:`, MAIN))
    .join("");
  const windows = [
    { phase: "prompt", startNs: 1e9, endNs: 2e9 },
    { phase: "generation", startNs: 2e9, endNs: 3e9 },
  ];
  const phases = async (outside) => {
    const { profile } = await readPerfScript(localTarget, [Buffer.from(text)], {
      windows,
      outside,
    });
    return Object.fromEntries(profile.stacks.map(({ phase, samples }) => [phase, samples]));
  };
  expect(await phases("load")).toEqual({ load: 2, prompt: 2, generation: 1 });
  expect(await phases("drop")).toEqual({ prompt: 2, generation: 1 });
});

test.for([
  ["offsets", "1234"],
  ["addresses", "7f0000000234"],
])("call chains that hold %s give places in the file", async ([, address]) => {
  const mapping =
    "a 1 1.000000: PERF_RECORD_MMAP2 1/1: [0x7f0000000000(0x1000) @ 0x1000 <ab12cd34>]: r-xp /opt/my lib.so\n";
  const text = `${mapping}a 1 1.000001: 7 cycles:\n${frame("f (/opt/my lib.so)", address)}\n`;
  expect((await read(text)).profile.binaries).toEqual([
    {
      path: "/opt/my lib.so",
      buildId: "ab12cd34",
      hits: [{ offset: 0x1234, frame: 0, phase: null, samples: 1, weight: 7 }],
    },
  ]);
});

test("any stacks come back as they were printed, however the text is cut into pieces", async () => {
  // These share an address and their first letters, by which a line is guessed.
  const name = fc.constantFrom("function_a", "function_ab", "function_b", "f", "g<(x)1; 2>", "é");
  const samples = fc.array(fc.tuple(fc.array(name, { minLength: 1 }), fc.nat(1e9)), {
    minLength: 1,
  });
  const property = fc.asyncProperty(
    samples,
    fc.integer({ min: 1, max: 400 }),
    async (all, size) => {
      const text = all.map(([names, period]) =>
        sampled(
          `a 1 1.000000: ${period} cycles:`,
          ...names.map((one) => `${one}+0x1 (/a)`).reverse(),
        ),
      );
      const expected = {};
      for (const [names, period] of all)
        expected[names.join(";")] = (expected[names.join(";")] ?? 0) + period;
      const chunks = Buffer.from(text.join("").repeat(100));
      const small = await read(text.join(""), {}, size);
      expect([folded(small.profile, "weight"), ids(small)]).toEqual([expected, []]);
      const pieces = Array.from({ length: Math.ceil(chunks.length / (9 * size)) }, (_, index) =>
        chunks.subarray(9 * size * index, 9 * size * (index + 1)),
      );
      const { profile } = await readPerfScript(localTarget, pieces, {});
      expect(total(profile.stacks, "weight")).toBe(100 * total(small.profile.stacks, "weight"));
      expect(Object.keys(folded(profile))).toEqual(Object.keys(expected));
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 30 });
});
