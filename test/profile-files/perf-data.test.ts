import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { importFile } from "../../src/features/profile/import/import.ts";
import { condense } from "../../src/features/profile/import/perf/condense.ts";
import { perfScriptText, readPerfData } from "../../src/features/profile/import/perf/data.ts";
import { readPerfScript } from "../../src/features/profile/import/perf/script.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";
import { program } from "../support/programs.ts";
import { meaning, read, total } from "./support.ts";

const SPIN = "{ volatile double x = 1; for (int i = 0; i < 12000000; i++) x = x * 0.5 + i; }";
/** Each library is unloaded before the next, which then gets its addresses. */
const MAIN = `#include <dlfcn.h>
#include <stdio.h>
#include <time.h>
void own(void) ${SPIN}
void now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); printf("%ld%09ld\\n", t.tv_sec, t.tv_nsec); }
void late(const char *path, const char *name) {
  void *library = dlopen(path, RTLD_NOW);
  ((void (*)(void))dlsym(library, name))();
  dlclose(library);
}
int main(void) { now(); own(); now(); late("./libone.so", "one"); late("./libtwo.so", "two"); now(); }
`;
const cwd = tempFolder();
const run = (context, name, ...argv) =>
  execFileSync(program(context, name), argv, {
    cwd,
    stdio: "pipe",
    encoding: "utf8",
    maxBuffer: 1e8,
  });

let built = false;
const recordings = new Map();
function record(context, app, flags) {
  if (!built) {
    const compile = (file, source, ...more) => {
      writeFileSync(join(cwd, "source.c"), source);
      run(context, "gcc", "-O0", "-Wl,--build-id", "source.c", "-o", file, ...more);
    };
    compile("pie", MAIN, "-fpie", "-pie", "-ldl");
    compile("fixed", MAIN, "-fno-pie", "-no-pie", "-ldl");
    compile("libone.so", `void one(void) ${SPIN}`, "-shared", "-fpic");
    compile(
      "libtwo.so",
      `static void hidden(void) ${SPIN} void two(void) { hidden(); }`,
      "-shared",
      "-fpic",
      "-s",
    );
    built = true;
  }
  const key = `${app} ${flags}`;
  if (!recordings.has(key)) {
    const path = join(cwd, `${recordings.size}.data`);
    const argv = [
      "record",
      "-N",
      "-k",
      "CLOCK_MONOTONIC",
      "-o",
      path,
      ...flags.split(" "),
      `./${app}`,
    ];
    const [start, middle, end] = run(context, "perf", ...argv)
      .split("\n")
      .map(Number);
    const windows = [
      { phase: "prompt", startNs: start, endNs: middle },
      { phase: "generation", startNs: middle, endNs: end },
    ];
    recordings.set(key, { path, windows });
  }
  return recordings.get(key);
}

/** From the file offset of each instruction to its function, by objdump. */
function instructions(context, path) {
  const all = new Map();
  let [name, shift] = ["", 0];
  for (const line of run(context, "objdump", "-dF", "--no-show-raw-insn", path).split("\n")) {
    const label = /^(\w+) <(.*)> \(File Offset: (\w+)\):$/.exec(line);
    if (label) [name, shift] = [label[2], Number(label[3]) - parseInt(label[1], 16)];
    const address = /^ +(\w+):\t/.exec(line)?.[1];
    if (address) all.set(parseInt(address, 16) + shift, name);
  }
  return all;
}

const FP = "-e cpu-clock:u -F 4000 -g";
const DWARF = "-e cpu-clock:u -F 1000 --call-graph dwarf,2048";
const FLAT = "-e cpu-clock:u -F 4000";
const CASES = ["pie", "fixed"].flatMap((app) => [FP, DWARF, FLAT].map((flags) => [app, flags]));

test.for(CASES)(
  "%s, %s: offsets are objdump's, and phases the program's",
  async ([app, flags], context) => {
    const { path, windows } = record(context, app, flags);
    const { profile, warnings } = await readPerfData(localTarget, path, {
      windows,
      outside: "load",
    });
    expect([profile.event, warnings]).toEqual(["cpu-clock", []]);
    for (const [file, busy, phase] of [
      [app, "own", "prompt"],
      ["libone.so", "one", "generation"],
      ["libtwo.so", "[libtwo.so]", "generation"],
    ]) {
      const {
        path: binary,
        buildId,
        hits,
      } = profile.binaries.find((one) => basename(one.path) === file);
      expect(run(context, "readelf", "-n", binary)).toContain(`Build ID: ${buildId}\n`);
      const listed = instructions(context, binary);
      expect(hits.filter(({ offset }) => !listed.has(offset))).toEqual([]);
      const inBusy = hits.filter(({ frame }) => profile.frames[frame].name === busy);
      expect(new Set(inBusy.map((hit) => hit.phase))).toEqual(new Set([phase]));
      const elsewhere = inBusy.filter(({ offset }) => listed.get(offset) !== busy);
      expect(busy.startsWith("[") ? [] : elsewhere).toEqual([]);
      const stacks = profile.stacks.filter(
        ({ frames }) => profile.frames[frames.at(-1)].library === file,
      );
      expect(total(hits, "weight")).toBe(total(stacks, "weight"));
    }
  },
);

test.for([FP, DWARF, FLAT])(
  "%s: every function has the period that perf report gives",
  async (flags, context) => {
    const { path } = record(context, "pie", flags);
    const { profile } = await importFile(localTarget, path);
    const argv = [
      "report",
      "-i",
      path,
      "--stdio",
      "--no-children",
      "-g",
      "none",
      "-F",
      "period,sym",
    ];
    const report = run(context, "perf", ...argv);
    expect(total(profile.stacks, "weight")).toBe(
      Number(/Event count \(approx.\): (\d+)/.exec(report)[1]),
    );
    for (const name of ["own", "one"]) {
      const stacks = profile.stacks.filter(
        ({ frames }) => profile.frames[frames.at(-1)].name === name,
      );
      expect(report).toMatch(new RegExp(`\\b${total(stacks, "weight")} +\\[\\.\\] ${name}\\b`));
    }
  },
);

test.for([FP, FLAT, "-e cpu-clock,page-faults -F 4000 -g --sample-cpu"])(
  "%s: condensing changes nothing",
  async (flags, context) => {
    const { path, windows } = record(context, "pie", flags);
    const text = perfScriptText(localTarget, path, {}, ["--ns", "--show-mmap-events"]);
    const whole = (await readPerfScript(localTarget, text, { windows })).profile;
    const { profile } = await readPerfData(localTarget, path, { windows });
    const bare = (of) => ({
      ...of,
      lostSamples: 0,
      binaries: of.binaries.map((one) => ({ ...one, buildId: null })),
    });
    expect(meaning(bare(profile))).toEqual(meaning(bare(whole)));
    const { totals } = await condense(localTarget, path, { windows });
    expect(totals.length).toBeLessThan(total(totals));
  },
);

test("a recording reads the same from a pipe, gzipped", async (context) => {
  const { path } = record(context, "pie", FP);
  expect(await read(gzipSync(readFileSync(path)))).toEqual(await importFile(localTarget, path));
});

test.for(["-e cpu-clock:u -c 250000 -g", "-e cpu-clock:u -F 4000 -g -z"])(
  "%s: a recording that cannot be condensed is read whole",
  async (flags, context) => {
    const { path } = record(context, "pie", flags);
    const { profile } = await importFile(localTarget, path);
    const samples = run(context, "perf", "script", "-i", path, "-F", "tid")
      .trim()
      .split("\n").length;
    expect([total(profile.stacks), total(profile.stacks, "weight")]).toEqual([
      samples,
      samples * 250000,
    ]);
  },
);

test("a recording that is cut short, or has no perf to read it, is refused with the cause", async (context) => {
  const { path } = record(context, "pie", FP);
  for (const length of [8, 104, 3000])
    await expect(read(readFileSync(path).subarray(0, length))).rejects.toMatchObject({
      code: "perf-data-unreadable",
    });
  await expect(
    importFile(localTarget, path, { perf: [join(cwd, "no-perf")] }),
  ).rejects.toMatchObject({
    code: "perf-missing",
    fix: expect.stringContaining("perf script --no-inline"),
  });
});
