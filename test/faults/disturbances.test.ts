import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { readPromptFile } from "../../src/measure/text/prompt-file.ts";
import { onLines } from "../../src/system/lines.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { BIN, llamatach, SHORT, scriptedBuild, tinyModel } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";

const appears = (path) =>
  vi.waitFor(() => expect(existsSync(path)).toBe(true), { timeout: 60_000, interval: 5 });
const marking = (path) => [
  "bench",
  "--shell",
  "--warmup",
  "0",
  "--command",
  `echo >> ${path}; sleep 0.5`,
];

test("a pause is no sample and no timeout, and the lock outlasts it", async () => {
  const cli = llamatach();
  const mark = join(tempFolder(), "mark");
  const { child, done } = cli.start(marking(mark), "--runs", "2", "--timeout", "5s", "--json");
  await appears(mark);
  child.kill("SIGSTOP");
  await sleep(7000);
  const taken = await localTarget.tryLock(join(cli.home, "locks", "measuring"));
  child.kill("SIGCONT");
  expect(taken).toBeNull();
  const { samples } = JSON.parse((await done).stdout).results[0].figures[0];
  expect(samples.filter((seconds) => seconds < 5)).toHaveLength(2);
  expect(readFileSync(mark, "utf8").length).toBeGreaterThan(2);
});

test("under nohup, a hangup does not end the run", async () => {
  const mark = join(tempFolder(), "mark");
  const child = spawn("nohup", [process.execPath, BIN, ...marking(mark), "--runs", "2"], {
    env: { ...process.env, LLAMATACH_HOME: tempFolder() },
    stdio: "ignore",
  });
  await appears(mark);
  child.kill("SIGHUP");
  expect(await once(child, "close")).toEqual([0, null]);
});

test.for([[[]], [["--shell"]]])(
  "a link that is turned to another program fails the run %j",
  async ([flags]) => {
    const folder = tempFolder();
    writeFileSync(join(folder, "old"), "#!/bin/sh\nln -sf /bin/true current\n", { mode: 0o755 });
    symlinkSync("old", join(folder, "current"));
    const { stdout } = await llamatach({}, folder).run(
      "bench",
      "--command",
      "./current",
      ["--warmup", "0"],
      flags,
      "--json",
    );
    expect(JSON.parse(stdout).error.code).toBe("file-changed");
  },
);

/** A real llama-bench that runs `script` before it times anything for the second time. */
function secondRun(context, script) {
  const count = join(tempFolder(), "count");
  return scriptedBuild(
    `case "$*" in *-m*) echo >> ${count}; [ $(wc -l < ${count}) = 2 ] && { ${script}; };; esac\nexec ${build(context, "v0.4.0")}/llama-bench "$@"`,
  );
}

test("an engine that is killed once is tried again", async (context) => {
  const engine = secondRun(context, "kill -KILL $$");
  const { results } = await llamatach().json("bench", await tinyModel(), SHORT, "--engine", engine);
  expect([results[0].failure, results[0].tg.samples.length]).toEqual([null, 3]);
});

test.for(
  ["bench", "tune"].flatMap((command) => [
    [command, "cp OTHER MODEL", /tiny.gguf was replaced/],
    [command, "rm MODEL", /tiny.gguf was deleted/],
    [command, "cp $0 $0.new; echo >> $0.new; mv $0.new $0", /llama-bench was replaced/],
  ]),
)("%s fails with the cause after %s", async ([command, script, cause], context) => {
  const [cli, model, other] = [llamatach(), await tinyModel(), await tinyModel({ layers: 1 })];
  const engine = secondRun(context, script.replace("OTHER", other).replace("MODEL", model));
  const { status, stdout } = await cli.run(command, model, SHORT, "--engine", engine, "--json");
  expect([status, cli.stored()[0].status]).toEqual([1, "failed"]);
  expect(JSON.parse(stdout).error).toMatchObject({
    code: "file-changed",
    message: expect.stringMatching(cause),
  });
});

test("an engine that prints an endless line times out", async (context) => {
  const engine = secondRun(context, "cat /dev/zero >&2 & exec cat /dev/zero");
  const cli = llamatach({ NODE_OPTIONS: "--max-old-space-size=150" });
  const { stdout } = await cli.run(
    "bench",
    await tinyModel(),
    SHORT,
    "--engine",
    engine,
    "--timeout",
    "3s",
    "--json",
  );
  expect(JSON.parse(stdout).error.code).toBe("engine-timeout");
});

test("a long line is cut, and those around it are whole", async () => {
  const [stream, lines] = [Readable.from(["a\r\nbb", "bbbb", "b\nc"], { objectMode: false }), []];
  onLines(stream, 4, (line) => lines.push(line));
  await once(stream, "end");
  expect(lines).toEqual(["a", "bbbb", "c"]);
});

test("a prompt that is not valid in its encoding is refused", async () => {
  const path = join(tempFolder(), "prompt.txt");
  writeFileSync(path, Buffer.from("café au lait", "latin1"));
  await expect(readPromptFile(path)).rejects.toThrow(/not valid UTF-8/);
  writeFileSync(path, Buffer.from("\uFEFFcafé", "utf16le"));
  expect(await readPromptFile(path)).toBe("café");
  appendFileSync(path, "x");
  await expect(readPromptFile(path)).rejects.toThrow(/not valid/);
});
