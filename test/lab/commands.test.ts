import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { writeTinyWeights } from "../../src/features/lab/weights/models.ts";
import { expectValidRun, llamatach } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { addProgram, program } from "../support/programs.ts";
import { userKernel } from "./user-kernel.ts";

const here = tempFolder();
const folder = join(here, "gpt2-lab");
const kernelFile = join(folder, "matmul_user.c");
const cli = llamatach({ HF_HUB_OFFLINE: "1" }, here);
const TINY = ["--model", "tiny"];
const QUICK = [...TINY, "-n", "24", "--runs", "2"];

async function answer(...args) {
  const { status, stdout } = await cli.run("lab", ...args, "--json");
  return { ...JSON.parse(stdout), status };
}
const userOf = ({ variants }) => variants.find(({ name }) => name === "gpt2_user");
const flat = (text) => text.replace(/\s+/g, " ");

beforeAll(() => cli.json("lab", "init"));
beforeEach((context) => {
  program(context, "cc");
  writeFileSync(kernelFile, userKernel());
});

test("init keeps an edit, says so, and brings back only what is missing", async () => {
  rmSync(join(folder, "ops.c"));
  const pool = join(folder, "pool.c");
  writeFileSync(pool, `\uFEFF${readFileSync(pool, "utf8").replaceAll("\n", "\r\n")}`);
  const { stdout } = await llamatach({}, folder).run("lab", "init");
  expect(stdout).toContain("Wrote 1 file to this folder: ops.c.");
  expect(stdout).toContain("Kept matmul_user.c, which differs");
  expect(readFileSync(kernelFile, "utf8")).toBe(userKernel());
  expect(await answer("init", kernelFile)).toMatchObject({
    status: 2,
    error: { code: "bad-output" },
  });
});

test("build compiles only what changed, and says what it left out", async () => {
  const build = async () => {
    const built = await answer("build", "scalar", "user", "neon", "avx2", ...TINY);
    return {
      ...built,
      rebuilt: built.variants.filter((one) => one.rebuilt).map(({ name }) => name),
    };
  };
  const first = await build();
  expect(first.leftOut).toEqual([
    {
      name: process.arch === "x64" ? "gpt2_neon" : "gpt2_avx2",
      reason: expect.stringMatching(/^for (Arm|x86)/),
    },
  ]);
  expect((await build()).rebuilt).toEqual([]);

  const objects = () => readdirSync(join(folder, "build", "gpt2_user.objects"));
  const before = objects();
  writeFileSync(join(folder, "mine.h"), "#define ONE 1\n");
  writeFileSync(kernelFile, userKernel({ top: '#include "mine.h"' }));
  expect((await build()).rebuilt).toEqual(["gpt2_user"]);
  expect(objects().filter((name) => !before.includes(name))).toEqual([
    expect.stringMatching(/^matmul_user-/),
  ]);
  expect(objects()).toHaveLength(before.length);
  appendFileSync(join(folder, "mine.h"), "#warning look here\n");
  expect(userOf(await build())).toMatchObject({
    rebuilt: true,
    compilerWarnings: expect.stringContaining("look here"),
  });

  const offline = await answer("build", "user");
  expect(offline).toMatchObject({ status: 0, weights: null, warnings: [{ id: "hub-offline" }] });
});

describe("a kernel that fails", () => {
  // The tiny model has 512 inputs in one matrix, and no test case has.
  const onModel = (statement) => `if (n_in == 512) { ${statement} }`;

  test("to compile shows the compiler's words, and leaves no old binary", async () => {
    writeFileSync(kernelFile, userKernel({ before: "nonsense = 1;" }));
    const { status, stdout } = await cli.run("lab", "build", "user", "scalar", TINY);
    expect(status).toBe(1);
    expect(stdout).toMatch(/gpt2_user does not compile:.*matmul_user\.c:6:5: error: .*nonsense/s);
    expect(["gpt2", "gpt2_user"].map((name) => existsSync(join(folder, "build", name)))).toEqual([
      true,
      false,
    ]);
  });

  test("to link, or to be there, is told what to do", async () => {
    const cause = async () => userOf(await answer("build", "user", ...TINY)).fault.message;
    writeFileSync(kernelFile, "void matmul_user(void) {}\n");
    expect(await cause()).toMatch(/^matmul_user.c must end by.*\nconst Kernel kernel = /);
    rmSync(kernelFile);
    expect(await cause()).toMatch(/^There is no matmul_user.c.*lab init/);
  });

  test.for([
    ["wrong", { after: "if (n_out > 2) out[2] += 1;" }, /n_out = 3 .* out\[2\] is/],
    ["crash", { before: "*(volatile int *)8 = 1;" }, /crashed/],
    ["crash", { before: "exit(0);" }, /ended the program in the test cases/],
    ["wrong", { after: onModel("out[5] += 0.5f;") }, /passes the test cases, but on tiny, logit/],
    ["crash", { before: onModel("*(volatile int *)8 = 1;") }, /SIGSEGV on the model/],
  ])("is reported as %s: %j", async ([kind, parts, message]) => {
    writeFileSync(kernelFile, userKernel(parts));
    expect(await answer("run", "user", ...TINY)).toMatchObject({
      status: 1,
      correct: false,
      fault: { kind, message: expect.stringMatching(message) },
      text: null,
      tokensPerSecond: null,
    });
  });

  test("only on a worker thread is caught", async () => {
    const top = `#include <pthread.h>
static pthread_t first;
__attribute__((constructor)) static void note(void) { first = pthread_self(); }`;
    const after = onModel(
      "if (!pthread_equal(first, pthread_self())) out[0] += 1; else usleep(2000);",
    );
    writeFileSync(kernelFile, userKernel({ top: `#include <unistd.h>\n${top}`, after }));
    const { fault } = userOf(await answer("check", "user", "--matmul-threads", "2"));
    expect(fault).toMatchObject({
      kind: "wrong",
      message: expect.stringContaining("with 2 threads"),
    });
  });

  test("only late in a text gets no speed", async () => {
    const after = onModel("static int calls; if (++calls > 60) out[5] += 50;");
    writeFileSync(kernelFile, userKernel({ after }));
    const user = userOf(await answer("compare", "user", ...QUICK));
    expect(user).toMatchObject({
      correct: false,
      tokensPerSecond: null,
      speed: null,
      speedUp: null,
    });
    expect(user.fault.message).toMatch(/at position 30 /);
  });

  test("to end is stopped, and the others finish", async () => {
    writeFileSync(kernelFile, userKernel({ before: onModel("for (;;) {}") }));
    const { status, stdout } = await cli.run("lab", "compare", "user", QUICK, "--timeout", "4");
    expect(status).toBe(1);
    expect(stdout).toMatch(/^gpt2 +[\d.]+ .*\ngpt2_user +endless loop +- /m);
    expect(flat(stdout)).toContain("still running on the model after 4.00 s");
    expectValidRun(cli.stored().at(-1));
  });
});

test("a kernel that prints is still right, and the same seed gives the same text", async () => {
  const text = async (name, seed) =>
    (await answer("run", name, ...TINY, "-n", "12", "-p", "-x", "--seed", seed)).text;
  const scalar = await text("scalar", "3");
  expect(scalar).toMatch(/^-x./s);
  expect(await text("user", "3")).toBe(scalar);
  expect(await text("user", "4")).not.toBe(scalar);
  writeFileSync(kernelFile, userKernel({ before: 'if (n_out == 1) printf("debug");' }));
  expect(userOf(await answer("check", "user"))).toMatchObject({ correct: true });
});

test("without perf, compare gives the speeds and a static mix, and says why", async (context) => {
  const tools = tempFolder();
  for (const name of ["cc", "as", "ld", "objdump"]) addProgram(tools, name, program(context, name));
  addProgram(tools, "perf", "/bin/false");
  const env = { PATH: tools, LLAMATACH_HOME: cli.home };
  const run = await llamatach(env, here).json("lab", "compare", "user", QUICK);
  const user = userOf(run);
  expect(user).toMatchObject({ correct: true, hotspot: null, mix: { basis: "static" } });
  expect(user.speed.samples).toHaveLength(2);
  expect(user.speedUp.low).toBeLessThanOrEqual(user.speedUp.ratio);
  expect(run.warnings.map(({ message }) => message).join()).toMatch(/no hotspots.*perf/);
});

test("--watch outlives an error, a save by rename, and a save during a run", async () => {
  const save = (parts) => {
    writeFileSync(`${kernelFile}~`, userKernel(parts));
    renameSync(`${kernelFile}~`, kernelFile);
  };
  save({ before: "nonsense;" });
  const { child, seen, done } = cli.start(
    "lab",
    "compare",
    "--watch",
    TINY,
    "-r",
    "1",
    "--timeout",
    "10m",
  );
  onTestFinished(() => child.kill());
  const until = (stream, text) => vi.waitFor(() => expect(seen[stream]).toContain(text), 120_000);
  await until("stdout", "does not compile");
  seen.stderr = "";
  save({ before: "if (n_in == 512) for (;;) {}" });
  await until("stderr", "Checking gpt2_user");
  save({});
  await until("stdout", "gpt2_user is right");
  expect(seen.stdout).not.toContain("endless");
  child.kill("SIGINT");
  expect((await done).status).toBe(130);
});

test("bad input exits 2 with its cause", async () => {
  const damaged = join(here, "damaged.bin");
  await writeTinyWeights(damaged);
  writeFileSync(damaged, readFileSync(damaged).fill(7, 5000, 5004));
  const broken = join(here, "broken");
  mkdirSync(broken);
  writeFileSync(join(broken, "variants.json"), '{"sources": ["../x.c"]}');
  const cases = [
    ["lab-bad-weights", /is damaged/, "run", "scalar", "--model", damaged],
    ["prompt-too-long", /context/, "run", "scalar", ...TINY, "-p", "word ".repeat(99)],
    ["lab-no-model", /gpt3/, "build", "--model", "gpt3"],
    ["lab-no-variant", /avx9/, "check", "avx9"],
    ["lab-left-out", /for (Arm|x86)/, "run", process.arch === "x64" ? "neon" : "avx2"],
    ["lab-not-found", /no lab/, "compare", "--dir", "nowhere"],
    ["lab-bad-recipe", /sources\.0/, "build", "--dir", broken],
    ["lab-no-kleidiai", /no KleidiAI/, "build", "--kleidiai", here],
    ["bad-usage", /format/, "compare", "-o", kernelFile],
    ["bad-output", /variants/, "compare", "-o", join(folder, "variants.json")],
  ];
  for (const [code, message, ...args] of cases) {
    expect(await answer(...args)).toMatchObject({
      status: 2,
      error: { code, message: expect.stringMatching(message) },
    });
  }
});

test("a missing compiler is named, with how to get one", async () => {
  const { status, stderr } = await llamatach({ PATH: tempFolder(), CC: "" }, here).run(
    "lab",
    "build",
  );
  expect(status).toBe(1);
  expect(flat(stderr)).toMatch(/No C compiler was found.* Install one/);
});
