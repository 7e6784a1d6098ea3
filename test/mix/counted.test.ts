/** No machine here has Arm's counters, so the counts are made up, in perf stat's own format. */
import { expect, test } from "vitest";
import { recordingOptions } from "../../src/features/mix/of-profile.ts";
import { countedMix } from "../../src/features/mix/bases/counted.ts";
import { parsePerfStat } from "../../src/features/profile/import/perf/stat.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { counts } from "./programs.ts";

const RAW = { r1b: 1000, r70: 300, r71: 50, r73: 300, r74: 150, r75: 50, r78: 90, r7a: 10 };

function mixOf(values, running = "100.00") {
  const rows = Object.entries(values).map(
    ([name, value]) => `${String(value)},,${name},1000000,${running},,\n`,
  );
  return countedMix([parsePerfStat(rows.join("")).counters]);
}

test("each event is a share of all instructions, and the rest is other", () => {
  const { mix, warnings } = mixOf(RAW);
  expect(counts(mix)).toEqual({
    load: 300,
    store: 50,
    integer: 300,
    neon: 150,
    "scalar-float": 50,
    branch: 100,
    other: 50,
  });
  expect(mix).toMatchObject({ basis: "counted", vectorShare: 0.75, instructions: 1000 });
  expect(warnings).toEqual([]);
});

test("SVE's loads count once, events may be named, and shared counters are told", () => {
  const { r1b: _, ...rest } = RAW;
  const { mix, warnings } = mixOf(
    { "inst_spec:u": 1000, ...rest, r74: 0, "armv8_pmuv3_0/sve_inst_spec/": 500 },
    "66.00",
  );
  expect(counts(mix)).toMatchObject({ load: 300, sve: 200 });
  expect(warnings).toMatchObject([{ id: "counters-shared" }]);
});

test.for([{ r74: "<not supported>" }, { r1b: 0 }])(
  "a counter that does not count is an error: %o",
  (odd) => {
    expect(() => mixOf({ ...RAW, ...odd })).toThrow(/no count of it/);
  },
);

test("only an Arm CPU is asked for these events", async () => {
  const on = (arch) => recordingOptions({ ...localTarget, platform: "linux", arch }, "counted", {});
  await expect(on("x64")).rejects.toMatchObject({ code: "no-counters" });
  expect((await on("arm64")).counters).toEqual(expect.arrayContaining(Object.keys(RAW)));
});
