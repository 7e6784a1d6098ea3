import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { decodeText } from "../../src/system/text-file.ts";
import { sample } from "../support/needs.ts";
import { folded, ids, read, total, values } from "./support.ts";

const textOf = (context, name) => decodeText(readFileSync(sample(context, `profiles/${name}`)));

const STACKS = [
  ["flamegraph/perf-cycles-instructions-01.txt", 111, 111, ["several-events"]],
  ["flamegraph/perf-dd-stacks-01.txt", 11, 111111110],
  ["flamegraph/perf-funcab-pid-01.txt", 228, 228],
  ["flamegraph/perf-js-stacks-01.txt", 2, 2],
  ["flamegraph/perf-rust-Yamakaky-dcpu.txt", 58, 6850637],
  ["inferno/cpp-stacks-std-function.txt", 46, 80567950],
  ["inferno/single-event.txt", 1, 10101010],
  ["inferno/single-line-stacks.txt", 2, 2],
  ["inferno/versioned-vmlinux.txt", 1, 20834821],
  ["inferno/weird-stack-line.txt", 1, 250000, ["malformed-lines"]],
  ["inferno/dtrace-rust-names.txt", 6, 6],
  ["inferno/sample.txt", 2475, 2475],
  ["inferno/end-before-call-graph-end.txt", 825, 825, ["file-cut-short"]],
  ["speedscope/simple-with-header.linux-perf.txt", 136, 136136136],
  ["speedscope/simple-crlf.txt", 14, 14],
  ["speedscope/simple-utf16-le.txt", 14, 14],
  ["speedscope/simple-with-invalids.txt", 14, 14, ["malformed-lines"]],
];
const SUMMARIES = ["jc/time-verbose.out", "jc/time-l.out", "two_sum/perf_stat.txt"];

test.for(STACKS)("%s has its totals", async ([name, samples, weight, warnings = []], context) => {
  const imported = await read(readFileSync(sample(context, `profiles/${String(name)}`)));
  const { stacks, frames } = imported.profile;
  expect([total(stacks), total(stacks, "weight")]).toEqual([samples, weight]);
  expect(ids(imported)).toEqual(warnings);
  expect(frames.filter((frame) => /^_Z|\$LT\$|::h[\da-f]{16}|\+0x/.test(frame.name))).toEqual([]);
});

test.for([...STACKS.map(([name]) => name), ...SUMMARIES])(
  "%s reads the same however it was saved",
  async (name, context) => {
    const text = textOf(context, name);
    const windows = `\ufeff${text.replace(/\r?\n/g, "\r\n")}`;
    const clean = await read(text);
    for (const bytes of [
      windows.slice(1),
      text.replace(/\r?\n/g, "\r"),
      `\ufeff${text}`,
      Buffer.from(windows, "utf16le"),
      Buffer.from(windows, "utf16le").swap16(),
      gzipSync(Buffer.from(windows, "utf16le")),
    ])
      expect(await read(bytes, {}, 333)).toEqual(clean);
  },
);

test("the other of two events can be chosen", async (context) => {
  const text = textOf(context, "flamegraph/perf-cycles-instructions-01.txt");
  const imported = await read(text, { event: "instructions" });
  expect([imported.profile.event, total(imported.profile.stacks)]).toEqual(["instructions", 333]);
  expect(imported.warnings).toEqual([]);
});

test("C++ folds as inferno folds it", async (context) => {
  const ours = await read(textOf(context, "inferno/cpp-stacks-std-function.txt"));
  // inferno starts with the thread, and takes the brackets of operator() for arguments.
  const theirs = textOf(context, "inferno/cpp-stacks-std-function-collapsed.txt")
    .replace(/^perf_stacks;/gm, "")
    .replace("operator;", "operator();");
  expect(folded(ours.profile, "weight")).toEqual(folded((await read(theirs)).profile));
});

test("a tree from macOS gives each thread its own samples", async (context) => {
  const { profile } = await read(textOf(context, "inferno/sample.txt"));
  const of = (thread) => total(profile.stacks.filter((stack) => stack.thread === thread));
  expect(profile.threads.map((_, thread) => of(thread))).toEqual([825, 825, 825]);
});

test("times and counters have their figures", async (context) => {
  const [gnu, mac, stat] = await Promise.all(SUMMARIES.map((name) => read(textOf(context, name))));
  expect([gnu.peakResidentBytes, mac.peakResidentBytes]).toEqual([2016 * 1024, 688128]);
  const { cycles, instructions } = values(stat);
  expect([cycles, (instructions / cycles).toFixed(2)]).toEqual([72124912284, "5.19"]);
  expect(ids(stat)).toEqual(["several-runs"]);
});
