import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { describe, expect, onTestFinished, test } from "vitest";
import { localTarget } from "../../src/system/target/local.ts";

const PATIENT = { timeout: 60_000 };
const LIMITS = { timeoutMs: 60_000 };
const node = (code, ...args) => [process.execPath, "-e", code, ...args];

/** An orphan may stay a zombie in a container whose first process reaps nothing. */
function isRunning(pid) {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" }).includes("Z");
  } catch (error) {
    if (error.status === 1) return false;
    throw error;
  }
}

async function started(argv) {
  const child = localTarget.spawn({ argv });
  onTestFinished(() => child.kill());
  child.stderr.resume();
  const [line] = await once(createInterface({ input: child.stdout }), "line");
  return { child, line };
}

test("arguments and variables arrive untouched by any shell", async () => {
  const awkward = `a b, "c" 'd' $HOME; модель`;
  const code = "console.log(JSON.stringify([process.argv[1], process.env.A, process.env.HOME]))";
  const command = { argv: node(code, awkward), env: { A: "1", HOME: undefined } };
  const [outcome] = await localTarget.run([command], LIMITS);
  expect(JSON.parse(outcome.stdout)).toEqual([awkward, "1", null]);
});

test("a failure is an outcome", async () => {
  const commands = [node("console.error('no'); process.exitCode = 3"), ["no-such-program"], [""]];
  const outcomes = await localTarget.run(
    commands.map((argv) => ({ argv })),
    LIMITS,
  );
  expect(outcomes).toMatchObject([
    { code: 3, stderr: "no\n", timedOut: false },
    { startError: "ENOENT" },
    { startError: expect.any(String) },
  ]);
});

test("a command that hangs times out, and an abort rejects", async () => {
  const commands = [{ argv: node("setInterval(() => {}, 1000)") }];
  expect(await localTarget.run(commands, { timeoutMs: 50 })).toMatchObject([{ timedOut: true }]);
  const abort = new AbortController();
  const running = localTarget.run(commands, { ...LIMITS, signal: abort.signal });
  abort.abort();
  await expect(running).rejects.toMatchObject({ name: "AbortError" });
});

describe.skipIf(process.platform === "win32")("process groups", () => {
  test("a kill ends the child's children too", async () => {
    const { child, line } = await started(["sh", "-c", "sleep 600 & echo $!; wait"]);
    expect(isRunning(line)).toBe(true);
    child.kill();
    expect(await child.exited).toMatchObject({ signal: "SIGKILL" });
    await expect.poll(() => isRunning(line), PATIENT).toBe(false);
  });

  test("a child that ends leaves nothing running", async () => {
    const { child, line } = await started(["sh", "-c", "sleep 600 & echo $!"]);
    expect(await child.exited).toMatchObject({ code: 0 });
    await expect.poll(() => isRunning(line), PATIENT).toBe(false);
  });

  test("no child, grandchild or scratch folder outlives a parent killed outright", async () => {
    const local = new URL("../../src/system/target/local.ts", import.meta.url).href;
    const code = `
      const { localTarget } = await import(${JSON.stringify(local)});
      const { path } = await localTarget.scratch();
      const child = localTarget.spawn({ argv: ["sh", "-c", "sleep 600 & echo $!; wait"] });
      child.stdout.once("data", (pid) => {
        console.log(JSON.stringify({ path, pids: [String(child.pid), String(pid).trim()] }));
      });`;
    const argv = [process.execPath, "--import", "tsx", "--input-type=module", "-e", code];
    const { child, line } = await started(argv);
    const { path, pids } = JSON.parse(line);
    const left = () => [existsSync(path), ...pids.map(isRunning)];
    expect(left()).toEqual([true, true, true]);
    process.kill(child.pid, "SIGKILL");
    await expect.poll(left, PATIENT).toEqual([false, false, false]);
  });

  test.runIf(process.platform === "linux")(
    "nor does a child whose id the parent had yet to learn",
    async () => {
      const local = new URL("../../src/system/target/local.ts", import.meta.url).href;
      const code = `
      const { localTarget } = await import(${JSON.stringify(local)});
      const { prototype } = (await import("node:child_process")).ChildProcess;
      const { spawn } = prototype;
      prototype.spawn = function (options) {
        const result = spawn.call(this, options);
        if (options.file !== "sleep") return result;
        console.log(String(this.pid));
        process.kill(process.pid, "SIGKILL");
      };
      localTarget.spawn({ argv: ["sleep", "600"] });`;
      const { line } = await started([
        process.execPath,
        "--import",
        "tsx",
        "--input-type=module",
        "-e",
        code,
      ]);
      expect(line).toMatch(/^\d+$/);
      await expect.poll(() => isRunning(line), PATIENT).toBe(false);
    },
  );
});
