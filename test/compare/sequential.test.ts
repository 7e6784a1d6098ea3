import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { againstBaseline, drawRun, interleaved } from "../../bench/support/replayed-gate.ts";
import { KINDS } from "../../src/features/runs/kind.ts";
import { summarise } from "../../src/measure/stats/summary.ts";
import { findNamed } from "../../src/runs/gate/options.ts";
import { seededRandom } from "../../src/system/random.ts";
import { llamatach } from "../cli/llamatach.ts";
import { storedRun } from "../runs/stored.ts";
import { tempFolder } from "../support/folders.ts";

const RECORDING = "bench/replays/gate.json";
const recorded = () => JSON.parse(readFileSync(RECORDING, "utf8"));

function file(content, path = join(tempFolder(), "run.json")) {
  writeFileSync(path, JSON.stringify(content));
  return path;
}

function scaled(factor, more = {}) {
  const run = { ...recorded(), ...more };
  const [result] = run.results;
  result.tg = summarise(
    result.tg.samples.map((one) => one * factor),
    true,
  );
  return run;
}

test.for([interleaved, againstBaseline])(
  "on recorded noise, %o tells 10% slower from unchanged",
  async (gate) => {
    const [recording, random] = [await findNamed(RECORDING, KINDS), seededRandom(1)];
    const failures = (factor) =>
      Array.from({ length: 100 }, () =>
        gate(
          drawRun(recording, random),
          drawRun(recording, random, () => factor),
        ),
      ).filter((one) => one.gate.failure).length;
    expect(failures(1)).toBeLessThanOrEqual(3);
    expect(failures(1.1)).toBeGreaterThanOrEqual(95);
  },
);

test("llama-bench's files fail by their estimate, and never pass", async () => {
  const rows = (speed) =>
    file([
      {
        build_commit: "abc",
        model_filename: "m.gguf",
        n_prompt: 0,
        n_gen: 128,
        avg_ts: speed,
        stddev_ts: 0,
        samples_ts: [speed, speed, speed],
      },
    ]);
  const gated = (speed) =>
    llamatach().run("compare", rows(100), rows(speed), "--fail-on-regression");
  expect(await gated(10)).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("Gate failed"),
  });
  const same = await gated(100);
  expect(same).toMatchObject({ status: 0, stdout: expect.stringContaining("Gate undecided") });
  expect(same.stdout).not.toContain("passed");
});

test("an interval that rules the threshold out is a pass, and asks for no more runs", async () => {
  const run = (samples) => {
    const one = recorded();
    one.results[0].pp = one.results[0].tg = summarise(samples, true);
    return file(one);
  };
  const [base, other] = [run([99, 100, 101, 100]), run([100, 101, 102, 101])];
  const { stdout } = await llamatach().run("compare", base, other, "--fail-on-regression");
  expect(stdout).toMatch(/no regression[^]*Gate passed/);
  expect(stdout).not.toMatch(/few runs|inconclusive/i);
});

test("last is the newest run of the base's kind, even if that failed", async () => {
  const cli = llamatach();
  mkdirSync(join(cli.home, "runs"));
  const store = (run, day) => {
    const id = `2027010${day}-000000-aaaa`;
    file({ ...run, id }, join(cli.home, "runs", `${id}.json`));
  };
  const gated = () => cli.run("compare", RECORDING, "last", "--fail-on-regression");
  store(storedRun("tune-command"), 1);
  store(scaled(0.5), 2);
  expect((await gated()).stdout).toContain("Gate failed: tg128");
  expect((await cli.json("report", "--no-hash")).kind).toBe("bench");
  store(storedRun("tune-command"), 3);
  expect((await gated()).stdout).toContain("Gate failed: tg128");
  store(scaled(1, { status: "failed" }), 4);
  expect(await gated()).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("did not finish"),
  });
});

/** Prints each of `speeds` in turn. */
function printing(...speeds) {
  const counter = join(tempFolder(), "count");
  return `echo >> ${counter}; set -- ${speeds.join(" ")}; shift $(($(wc -l < ${counter}) % $#)); echo $1 t/s`;
}
const WIDE = ["--shell", "--metric", "([\\d.]+) t/s", "--threshold", "300"];
const samplesOf = (run) => run.results[0].figures.at(-1).samples.length;

test("a gate samples until it is decided, and --runs is its cap", async () => {
  const cli = llamatach();
  const gated = (line, ...more) =>
    cli.json(
      "bench",
      "--command",
      "echo 100 t/s",
      "--command",
      line,
      WIDE,
      "--fail-on-regression",
      more,
    );
  const steady = await gated(printing(100));
  expect([steady.gate.passed, samplesOf(steady)]).toEqual([true, 10]);
  const noisy = await gated(printing(10, 1000));
  expect([noisy.gate.passed, samplesOf(noisy)]).toEqual([true, 33]);
  const capped = await gated(printing(10, 1000), "--runs", "4");
  expect([capped.gate, samplesOf(capped)]).toMatchObject([{ passed: false, failure: null }, 4]);
});

test("a baseline is sampled until it is precise, and a thin or foreign one is refused before measuring", async () => {
  const cli = llamatach();
  const bench = (...more) => ["bench", "--command", printing(20, 500), ...WIDE, ...more];
  expect(samplesOf(await cli.json(bench("--save-baseline", "main")))).toBe(15);
  const thin = await cli.json(bench("--save-baseline", "thin", "--runs", "4"));
  expect(thin.warnings.map(({ id }) => id)).toContain("baseline-thin");
  const foreign = cli.stored()[0];
  foreign.hardware.cpu.usableThreads *= 2;
  for (const [baseline, cause] of [
    ["thin", /too few runs/],
    [file(foreign), /another\s+machine/],
  ]) {
    const { status, stderr } = await cli.run(bench("--baseline", baseline, "--fail-on-regression"));
    expect([status, cli.stored().length]).toEqual([2, 2]);
    expect(stderr).toMatch(cause);
  }
  expect(
    (await cli.run("compare", "thin", "main", ...WIDE.slice(2), "--fail-on-regression")).status,
  ).toBe(2);
});

test.for([
  ["nosuchprog | cat", 1],
  ["false | cat; true", 1],
  ["false | yes | head -1", 1],
  ["(false | cat) && echo on", 1],
  ["echo $(false | cat)", 1],
  ["true | false", 1],
  ["true | nosuchprog; true", 1],
  ['echo "$(true | nosuchprog)"', 1],
  ["echo a | grep b || true; false; true", 0],
  ["yes | head -1", 0],
  ["yes | head -1 && true || exit 1", 0],
  ["false || echo 'a | b' | cat; [ $? = 0 ]", 0],
])("with --shell, %s exits %d", async ([line, status]) => {
  const run = await llamatach().run(
    "bench",
    "--shell",
    "--command",
    line,
    "-r",
    "1",
    "--warmup",
    "0",
  );
  expect(run.status, run.stderr).toBe(status);
});
