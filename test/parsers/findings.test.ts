import { describe, expect, test } from "vitest";
import { elf } from "../../bench/fuzz/code.ts";
import { MODEL, safetensors } from "../../bench/fuzz/models.ts";
import { fixtures, holding } from "../../bench/fuzz/parser.ts";
import { perfData, storedWith } from "../../bench/fuzz/profiles.ts";
import { PARSERS } from "../../bench/fuzz/table.ts";
import { parseCommand } from "../../src/engines/command/command.ts";
import { readGiven } from "../../src/engines/command/given.ts";
import { EngineLog } from "../../src/engines/engine-log.ts";
import { rowDecoder } from "../../src/engines/llama/bench-rows.ts";
import { readDeviceList } from "../../src/engines/llama/build.ts";
import { readServerDialect } from "../../src/engines/llama/dialect.ts";
import { generationSpeed, promptSpeed } from "../../src/engines/endpoint.ts";
import { countsOf } from "../../src/engines/llama/server-timings.ts";
import { openCodeFile } from "../../src/features/mix/binary/code-file.ts";
import { textAt } from "../../src/features/mix/binary/elf.ts";
import { MAX_HEADER_BYTES, openSafetensors } from "../../src/model/demo/safetensors.ts";
import { encodeHeader } from "../../src/model/gguf/encode.ts";
import { LIMITS } from "../../src/model/gguf/limits.ts";
import { MAX_HEAP_NAMING_CHARS } from "../../src/features/profile/import/limits.ts";
import { condense } from "../../src/features/profile/import/perf/condense.ts";
import { unpackProfile } from "../../src/features/profile/data/packed-profile.ts";
import { renderReport } from "../../src/features/report/render.ts";
import { MAX_NESTING } from "../../src/runs/unreadable.ts";
import { parseRecord, parseRun } from "../support/runs.ts";
import { ids, read, values } from "../profile-files/support.ts";
import { benchRow, dynoFile } from "../results/files.ts";
import { storedRun } from "../runs/stored.ts";

const ENDLESS = "9".repeat(400);
const seed = (name) => String(fixtures(`parsers/${name}`)[0]);
const figures = (parser, text) => PARSERS[parser].read(Buffer.from(text), 0);

test("a GGUF header whose last strings pass the limit is refused", async () => {
  const { header } = encodeHeader({ words: { type: "string", value: [] } }, []);
  header.writeBigUInt64LE(BigInt(LIMITS.headerBytes / 8), header.length - 8);
  const file = Buffer.alloc(LIMITS.headerBytes + 2 ** 20);
  header.copy(file);
  await expect(PARSERS.gguf.read(file)).rejects.toThrow(/past the limit/);
});

describe("safetensors", () => {
  const file = (changes, bytes = 8) =>
    safetensors({ a: { dtype: "F32", shape: [2], data_offsets: [0, 8], ...changes } }, bytes);
  test.for([
    [Buffer.of(1), /ends inside its header/],
    [file({}).subarray(0, 20), /not whole JSON/],
    [safetensors({ b: "x".repeat(MAX_HEADER_BYTES) }, 0), /over the limit/],
    [file({ shape: [-2] }), /no F32 or BF16 tensor a/],
    [file({ shape: [2 ** 40] }), /not that of its shape/],
    [file({}, 7), /ends inside a/],
  ])("is refused: %$", async ([bytes, message]) => {
    const opening = openSafetensors("/a", holding(bytes)).then((find) => find("a"));
    await expect(opening).rejects.toMatchObject({
      code: "model-corrupt",
      message: expect.stringMatching(message),
    });
  });
});

describe("engine output", () => {
  test("a size that is no number is passed over", () => {
    const log = new EngineLog();
    for (const size of ["1.2.3", ".", "2.00"]) log.add(`load: CPU model buffer size = ${size} MiB`);
    expect(log.report().host.weightsBytes).toBe(2 * 2 ** 20);
    expect(readDeviceList(`Available devices:\n  A: a (9 MiB, ${ENDLESS} MiB free)`)).toEqual([]);
    const help = `--port\n--ctx-size\n--attention-max-batch (default: ${ENDLESS})`;
    expect(readServerDialect(help).defaultAmb).toBe(0);
  });

  test("timings give no speed of 0 or of infinity", () => {
    expect(promptSpeed(countsOf({ prompt_n: 8, prompt_ms: Infinity }))).toBeNull();
    expect(generationSpeed(countsOf({ predicted_n: 8, predicted_ms: 1e-320 }))).toBeNull();
  });

  test("a brace that never closes does not collect the rest of the output", () => {
    const row = (lines) => ["{", ...Array(lines).fill('"a": 1,'), '"samples_ns": [1]', "}"];
    expect([100, 2000].map((lines) => row(lines).map(rowDecoder()).some(Boolean))).toEqual([
      true,
      false,
    ]);
  });
});

describe("profiles", () => {
  test.for([`${ENDLESS},,cycles,9,100.00,,`, "5,,cycles,9,255.00,,"])(
    "an impossible counter is a malformed line: %$",
    async (row) => {
      const imported = await read(`${row}\n7,,branches,9,100.00,,\n`);
      expect([values(imported), ids(imported)]).toEqual([{ branches: 7 }, ["malformed-lines"]]);
    },
  );

  test.for([
    "1.234;;page-faults;60.243.870;100,00;20,483;/sec\n72.124.912;;cycles;30.121.935;50,00;1,197;GHz",
    "1.234;;cycles;602;100,00;;",
    '"60,243.87",msec,task-clock,"60,243,870,000",100.00,1.000,CPUs utilized',
    "7.21249E+10,,cycles,30121935000,50,1.197,GHz",
  ])("counters that a spreadsheet wrote again are refused by name: %$", async (text) => {
    await expect(read(text)).rejects.toMatchObject({ code: "profile-rewritten" });
  });

  test("a metric with a decimal comma is not taken for the running share", async () => {
    const imported = await read("9;;branches;60.243;100,00;20,48;/sec\n7;;cycles;9;50,00;1,19;GHz");
    expect([values(imported), ids(imported)]).toEqual([{ cycles: 7 }, ["malformed-lines"]]);
  });

  test("a time or a size that is no number is unknown", async () => {
    const timed = await read(seed("time-v.txt").replace(/0:00\.\d+/, "0:1.2.3"));
    expect(timed.counters.elapsedSeconds).toBeNull();
    const printed = await read(seed("heaptrack-print.txt").replace("5.07M", `${ENDLESS}M`));
    expect(printed.heap).toMatchObject({ peakBytes: null, leakedBytes: 5e6 });
    await expect(read(seed("time-l.txt").replace("4096000", ENDLESS))).rejects.toThrow(/format/);
  });

  test("heaptrack's data releases only what it holds, and has no endless size", async () => {
    const start = "v 10400 3\nX ./a\nt 0 0\na 10 1\n";
    const imported = await read(`${start}a ${ENDLESS} 1\n+ 0\n- 0\n- 0\n+ 1\n# ips: 0\n`);
    expect(imported.heap).toMatchObject({ allocations: 1, peakBytes: 16, leakedBytes: 0 });
    expect(imported.warnings[0].message).toMatch(/^Skipped 3 malformed lines/);
    const names = `s 1 ${"x".repeat(MAX_HEAP_NAMING_CHARS / 16)}\n`.repeat(16);
    await expect(read(start + names)).rejects.toMatchObject({ code: "profile-too-large" });
  });

  test("a mapping at no offset gives no addresses", async () => {
    const hits = async (offset) =>
      (await read(seed("perf-script.txt").replace("@ 0x1000", `@ ${offset}`))).profile.binaries;
    expect([(await hits("0x1000")).length, await hits("0xz")]).toEqual([1, []]);
  });

  test("an address is found in a mapping that a shorter one lies within", async () => {
    const map = (range, offset) =>
      `a 1 1.000000: PERF_RECORD_MMAP2 1/1: [${range} @ ${offset} fe:00 1 0]: r-xp /a\n`;
    const samples = ["10010", "11010", "13010", "20010"].map(
      (address) => `a 1 1.000000: 1 cycles: ${address.padStart(16)} f (/a)\n`,
    );
    const maps = map("0x10000(0x4000)", "0x1000") + map("0x11000(0x1000)", "0x9000");
    const [{ hits }] = (await read(maps + samples.join(""))).profile.binaries;
    expect(hits.map(({ offset }) => offset)).toEqual([0x1010, 0x9010, 0x4010]);
  });

  test("a recording that names more features than it has is left to perf", async () => {
    const file = perfData(5);
    expect((await condense(holding(file), "/a", {})).totals).toHaveLength(3);
    file[72] = 0xff;
    expect(await condense(holding(file), "/a", {})).toBeNull();
  });

  test("stored stacks with a weight below 0, or with too many stacks, are damaged", () => {
    const frames = Array(storedWith(Buffer.of()).functions.length).fill(2);
    const double = (value) => [1, ...Buffer.from(Float64Array.of(value).buffer)];
    const unpack = (count, weight) => () =>
      unpackProfile(
        storedWith(Buffer.of(...frames, ...double(count), 0, 2, 0, 0, 0, 2, ...double(weight), 0)),
      );
    expect(unpack(1, 0.5)().stacks).toMatchObject([{ weight: 0.5 }]);
    expect(unpack(1, -1)).toThrow(/-1 is out of range/);
    expect(unpack(1, NaN)).toThrow(/NaN is out of range/);
    expect(unpack(5e6, 1)).toThrow(/5000000 is out of range/);
  });
});

describe("machine code", () => {
  test("a table that is larger than its file is not read", async () => {
    const file = elf(1);
    // The size of the loader's name.
    file.writeUInt32LE(2 ** 29, 64 + 56 + 32);
    await expect(openCodeFile(holding(file), "/a")).rejects.toThrow(/cut short or damaged/);
  });

  test("a name that goes on and on is none", () => {
    const lengths = [16_384, 16_385].map(
      (length) => textAt(Buffer.from(`${"x".repeat(length)}\0`), 0).length,
    );
    expect(lengths).toEqual([16_384, 0]);
  });

  test("a long run of prefixes is cut into instructions, and an endless address is none", async () => {
    const lines = Array.from({ length: 45 }, (_, at) => ` ${at.toString(16)}:\t40 \trex\n`);
    const [addresses] = await figures("objdump", `${lines.join("")}${ENDLESS}:\tc3 \tret\n`);
    expect(addresses).toEqual([0, 15, 30]);
  });

  test("qemu's log counts no block below 0 times, and takes no mark that is no address", () => {
    const stopped = "Stopped execution of TB chain before 0x7f [00000055000007d4] dot\n";
    const text = seed("qemu.txt").replace("0x000000550283cc40", "0xz") + stopped.repeat(9);
    expect(figures("qemu-log", text).slice(0, 2)).toEqual([2, { start_code: 0x5500000000 }]);
  });
});

describe("stored runs", () => {
  const nested = (depth) => `${"[".repeat(depth)}${"]".repeat(depth)}`;
  const withField = (run, text) => `{"later":${text},${JSON.stringify(run).slice(1)}`;

  test("nesting has a limit, in a run and in other tools' files", () => {
    for (const run of [storedRun("bench"), dynoFile(), benchRow(8, 0, 9)]) {
      expect(parseRecord(withField(run, nested(MAX_NESTING - 1))).id).toBeTruthy();
      expect(() => parseRecord(withField(run, nested(MAX_NESTING)))).toThrow(/nested over 64/);
    }
    expect(() => parseRun("[".repeat(2 ** 20))).toThrow(/nested over 64/);
    const brackets = JSON.stringify(`"${"[".repeat(2 ** 20)}`);
    expect(parseRun(withField(storedRun("bench"), brackets)).kind).toBe("bench");
  });

  test.for(["1e999", "-1e308", "1e-320"])("%s is refused", (number) => {
    expect(() => parseRun(withField(storedRun("bench"), number))).toThrow(/nothing measures/);
  });

  test.for([{ median: 0 }, { median: -5 }, { samples: [1, 0] }, { variance: -1 }])(
    "a speed with %j is refused",
    (change) => {
      const run = storedRun("bench");
      Object.assign(run.results[0].tg, change);
      expect(() => parseRun(JSON.stringify(run))).toThrow(/^results\.0\.tg\./);
    },
  );

  test("llama-bench's endless figures are unknown", () => {
    const row = benchRow(8, 0, 9, {
      tensor_split: "1e999",
      build_number: "1e999",
      stddev_ts: "1e200",
      samples_ns: null,
    });
    const [{ settings, pp, engine }] = parseRecord(JSON.stringify(row)).measurements;
    expect([settings.split, pp.variance, engine.version]).toEqual([null, null, null]);
  });

  test("a pin that a later release added is shown in the report", () => {
    const run = storedRun("tune-command");
    const reportWith = (pins) => renderReport({ ...run, goal: { ...run.goal, pins } }, "terminal");
    expect(reportWith({ ubatch: 64, later: 1 })).toMatch(/Fixed +ubatch 64, later 1/);
  });

  test("figures that contradict each other are refused, or left unsaid", () => {
    const [commands, kernels, doctor] = ["commands", "microbench", "doctor"].map(storedRun);
    commands.rows[0].paired = false;
    expect(() => parseRun(JSON.stringify({ ...commands, against: null }))).toThrow(/names none/);
    kernels.benchmarks[0].samples = [];
    expect(() => parseRun(JSON.stringify(kernels))).toThrow(/^benchmarks\.0\.samples/);
    kernels.benchmarks[0].median = 0;
    expect(() => parseRun(JSON.stringify(kernels))).toThrow(/^benchmarks\.0\.median/);
    doctor.roofline.cpuCacheBytes = 2 ** 40;
    expect(renderReport(doctor, "terminal")).not.toMatch(/no\s+tuning\s+gives/);
  });

  test("a lab's variant with fewer samples than the leader is not proven slower", () => {
    const run = storedRun("lab");
    for (const [index, { speed }] of run.variants.entries()) speed?.samples.splice(1 + index);
    expect(renderReport(run, "terminal")).toMatch(/not\s+proven\s+faster/);
  });
});

/** Reads the parser's first seed with one change. */
const changed = async (parser, from, to) => {
  const text = String(PARSERS[parser].seeds[0]);
  expect(text).toMatch(from);
  return figures(parser, text.replace(from, to));
};

describe("other programs' files and answers", () => {
  test.for([
    ["ollama-params", "8192", "-1"],
    ["ollama-stream", ":12,", ":7,"],
    ["ollama-stream", ":5,", ':"5",'],
    ["receipt", ":9}", ":-1}"],
    ["server-props", ":4,", ":-1,"],
    ["vllm-log", "2048", ENDLESS],
  ])("%s with an impossible figure gives none: %$", async ([parser, from, to]) => {
    expect(await changed(parser, from, to)).toBeNull();
  });

  test.for([
    ["ollama-manifest", '"layers":[', '"layers":[null,', "manifest .* is damaged"],
    ["self-check", 'block_count":8', 'block_count":2147483648', "claims 2147483648 layers"],
    ["workload-file", '"role"', `"a":${"[".repeat(5000)}${"]".repeat(5000)},"role"`, "is nested"],
    ["kept-text", /^.*\n/, "", "Line 1 needs an earlier line"],
  ])("a damaged %s is refused", async ([parser, from, to, cause]) => {
    await expect(changed(parser, from, to)).rejects.toThrow(new RegExp(cause));
  });

  test("an Ollama manifest needs no config", async () => {
    expect(await changed("ollama-manifest", /"config":\{.*?\}/, '"config":null')).toBe(8192);
  });
});

test("a command's value that no run could store is left as it is", () => {
  const given = (flags) =>
    readGiven(parseCommand(`llama-server ${flags}`.split(" ")), {}, MODEL, 2);
  expect(given("-b -1 -ts 3;1 --cache-reuse 0.5 -np 2").settings).toEqual({ slots: 2 });
  for (const count of ["4294967296", "0.5"])
    expect(given(`-ncmoe ${count} -ot exps=CUDA0`).settings.overrides).toMatch(/exps=CUDA0$/);
  expect(figures("mlx-flags", "mlx_lm.server --draft-model a --num-draft-tokens -1")).toEqual({
    slots: 3,
  });
});
