import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { BIN, expectValidRun, llamatach, SHORT, scriptedBuild, tinyModel } from "./llamatach.ts";

const model = await tinyModel();
const until = (check) => vi.waitUntil(check, { timeout: 120_000, interval: 20 });

/** A real llama-bench that stalls on a quantised cache for as long as the gate is shut. */
function gatedBuild(context) {
  const folder = tempFolder();
  const [gate, stalled, log] = ["gate", "stalled", "log"].map((name) => join(folder, name));
  writeFileSync(gate, "");
  const engine = scriptedBuild(`echo "$*" >> '${log}'
    case "$*" in *q8_0*)
      echo $$ > '${stalled}.new'; mv '${stalled}.new' '${stalled}'
      while [ -e '${gate}' ]; do sleep 0.05; done;;
    esac
    exec '${build(context, "9222")}/llama-bench' "$@"`);
  return {
    args: ["--engine", engine, ...SHORT, "--timeout", "5m"],
    stalledPid: async () =>
      Number(await until(() => existsSync(stalled) && readFileSync(stalled, "utf8"))),
    open: () => rmSync(gate),
    takeLog() {
      const lines = readFileSync(log, "utf8").split("\n");
      rmSync(log);
      return lines.filter((line) => line.includes(" -r "));
    },
  };
}

function lives(pid) {
  try {
    process.kill(pid, 0);
    // A zombie waits only for an init that a container may lack.
    return !existsSync(`/proc/${pid}`) || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

test.for([
  ["SIGINT", 130, "interrupted"],
  ["SIGKILL", null, "running"],
])(
  "after %s no engine lives on, and the same tune resumes",
  async ([signal, status, state], context) => {
    const gated = gatedBuild(context);
    const cli = llamatach();
    const first = cli.start("tune", model, gated.args);
    const pid = await gated.stalledPid();
    expect(lives(pid)).toBe(true);
    first.child.kill(signal);
    expect((await first.done).status).toBe(status);
    await until(() => !lives(pid));
    const [cut] = cli.stored();
    expectValidRun(cut);
    expect(cut.status).toBe(state);
    const before = gated.takeLog();
    expect(before[0]).not.toContain("q8_0");

    gated.open();
    const run = await cli.json("tune", model, gated.args);
    expect(cli.stored()).toEqual([run]);
    expect(run).toMatchObject({ id: cut.id, status: "done" });
    expect(run.trials[0]).toEqual(cut.trials[0]);
    expect(gated.takeLog()[0]).toBe(before.at(-1));
  },
);

test("a second measuring command waits for the first, and says so", async (context) => {
  const gated = gatedBuild(context);
  const cli = llamatach();
  const first = cli.start("bench", model, gated.args, "--ctk", "q8_0", "--runs", "1");
  await gated.stalledPid();
  const second = cli.start("bench", model, gated.args, "--runs", "1");
  await until(() => second.seen.stderr.includes("Waiting for another llamatach"));
  expect(gated.takeLog()).toHaveLength(1);
  gated.open();
  expect([(await first.done).status, (await second.done).status]).toEqual([0, 0]);
});

test("a command that the first one started does not wait for it", async (context) => {
  const real = build(context, "9222");
  const inner = `'${process.execPath}' '${BIN}' bench '${model}' --engine '${real}' --runs 1 ${SHORT.join(" ")}`;
  const engine = scriptedBuild(
    `case "$*" in *' -r '*) ${inner} >&2;; esac; exec '${real}/llama-bench' "$@"`,
  );
  const cli = llamatach();
  await cli.json("bench", model, "--engine", engine, "--runs", "1", SHORT, "--timeout", "30s");
  expect(cli.stored().map(({ status }) => status)).toEqual(["done", "done"]);
});

test("a store that cannot be written is named, with the fix", async () => {
  const { status, stderr } = await llamatach({ LLAMATACH_HOME: join(model, "home") }).run(
    "tune",
    model,
  );
  expect(status).toBe(1);
  expect(stderr).toContain("Set LLAMATACH_HOME");
});
