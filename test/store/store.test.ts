import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { addTarget, config, targets } from "../../src/index.ts";
import { readCached, writeCached } from "../../src/system/store/cache.ts";
import { writeJsonAtomically } from "../../src/system/store/whole-file.ts";
import { waitForLock } from "../../src/system/store/lock.ts";
import { storePaths } from "../../src/system/store/paths.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";

let home;
beforeEach(() => {
  home = tempFolder();
  vi.stubEnv("LLAMATACH_HOME", home);
});
afterEach(() => {
  vi.unstubAllEnvs();
});

/** A home inside a file, which not even root can write to. */
function breakHome() {
  writeFileSync(join(home, "file"), "");
  vi.stubEnv("LLAMATACH_HOME", join(home, "file"));
}

test("LLAMATACH_HOME moves everything", () => {
  expect(Object.values(storePaths()).filter((path) => !path.startsWith(home))).toEqual([]);
});

test.runIf(process.platform === "linux")("without it, runs are data and models are cache", () => {
  vi.stubEnv("LLAMATACH_HOME", "");
  vi.stubEnv("XDG_DATA_HOME", "/data");
  vi.stubEnv("XDG_CACHE_HOME", "/cache");
  expect(storePaths()).toMatchObject({
    runs: "/data/llamatach/runs",
    models: "/cache/llamatach/models",
  });
});

test("a reader never sees part of a file, and nothing is left beside it", async () => {
  const path = join(home, "new", "run.json");
  await writeJsonAtomically(path, { text: "" });
  let writing = true;
  const writes = Promise.all(
    ["a", "b", "c"].map((letter) => writeJsonAtomically(path, { text: letter.repeat(1e6) })),
  ).finally(() => {
    writing = false;
  });
  while (writing) {
    expect([0, 1e6]).toContain(JSON.parse(readFileSync(path, "utf8")).text.length);
    await new Promise(setImmediate);
  }
  await writes;
  expect(readdirSync(join(home, "new"))).toEqual(["run.json"]);
});

test("a cache gives back only what was stored whole under the same key", async () => {
  await writeCached("topic", ["key", 1], { answer: 42 });
  expect(await readCached("topic", ["key", 1])).toEqual({ answer: 42 });
  expect(await readCached("topic", ["key", 2])).toBeNull();
  const folder = join(storePaths().cache, "topic");
  const path = join(folder, readdirSync(folder)[0]);
  for (const damaged of [readFileSync(path, "utf8").replace(": 42", ": 43"), "{", "null"]) {
    writeFileSync(path, damaged);
    expect(await readCached("topic", ["key", 1])).toBeNull();
  }
});

test("an unwritable home fails a run and a lock with a fix, but not the cache", async () => {
  breakHome();
  const error = { code: "store-unwritable", fix: expect.stringContaining("LLAMATACH_HOME") };
  await expect(writeJsonAtomically(join(storePaths().runs, "a"), {})).rejects.toMatchObject(error);
  await expect(waitForLock(localTarget, "a", "", {})).rejects.toMatchObject(error);
  await expect(writeCached("topic", 1, 1)).resolves.toBeUndefined();
});

test("a second holder says once that it waits, and goes on when the first is done", async () => {
  const events = [];
  const observed = { onEvent: (event) => events.push(event) };
  const first = await waitForLock(localTarget, "measure", "Waiting", observed);
  expect(events).toEqual([]);
  const second = waitForLock(localTarget, "measure", "Waiting", observed);
  await expect.poll(() => events.length, { timeout: 60_000 }).toBe(1);
  await first.release();
  await (await second).release();
  expect(events).toEqual([{ type: "status", message: "Waiting" }]);
});

test("a wait for a lock can be aborted", async () => {
  const first = await waitForLock(localTarget, "measure", "", {});
  const abort = new AbortController();
  const observed = { signal: abort.signal, onEvent: () => abort.abort() };
  await expect(waitForLock(localTarget, "measure", "", observed)).rejects.toMatchObject({
    name: "AbortError",
  });
  await first.release();
});

test("changes to the settings at the same time are all kept", async () => {
  const adding = ["a", "b", "c"].map((name) => addTarget(name, `me@${name}.example`));
  await Promise.all([...adding, config({ repo: "team/results" })]);
  expect((await targets()).targets.map(({ name }) => name).sort()).toEqual(["a", "b", "c"]);
  expect((await config()).repo).toBe("team/results");
});
