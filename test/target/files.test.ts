import { createHash } from "node:crypto";
import { existsSync, mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";

const folder = tempFolder();
const file = join(folder, "файл, one");
const absent = join(folder, "absent");
writeFileSync(file, "0123456789");

test("what is absent is null", async () => {
  expect(await localTarget.stat([file, folder, absent, join(file, "inside")])).toMatchObject([
    { kind: "file", sizeBytes: 10, realPath: file },
    { kind: "folder" },
    null,
    null,
  ]);
  expect(await localTarget.readTexts([file, absent])).toEqual(["0123456789", null]);
  expect(await localTarget.list([folder, absent])).toEqual([["файл, one"], null]);
});

test("a ranged read is short only at the end of the file", async () => {
  const read = async (offset, length) => String(await localTarget.read(file, offset, length));
  expect([await read(2, 3), await read(8, 5), await read(20, 5)]).toEqual(["234", "89", ""]);
});

test("a hash is SHA-256, reports progress and can be aborted", async () => {
  const progress = [];
  const hash = await localTarget.hash(file, (doneBytes) => progress.push(doneBytes));
  expect([hash, progress]).toEqual([createHash("sha256").update("0123456789").digest("hex"), [10]]);
  await expect(localTarget.hash(file, undefined, AbortSignal.abort())).rejects.toMatchObject({
    name: "AbortError",
  });
});

test("a leading ~ is the home folder", () => {
  expect(localTarget.resolve("~/a")).toBe(join(homedir(), "a"));
  expect(localTarget.resolve("~a")).toBe(join(process.cwd(), "~a"));
});

test("releasing a scratch folder removes its links and spares their files", async () => {
  const scratch = await localTarget.scratch();
  const [link, copy] = [join(scratch.path, "link"), join(scratch.path, "copy")];
  await localTarget.link(file, link);
  await localTarget.copy(file, copy);
  expect(await localTarget.readTexts([link, copy])).toEqual(["0123456789", "0123456789"]);
  await scratch.release();
  expect([existsSync(scratch.path), existsSync(file)]).toEqual([false, true]);
});

test("a lock has one holder at a time", async () => {
  const path = join(tempFolder(), "new", "lock");
  const held = await localTarget.tryLock(path);
  expect(await localTarget.tryLock(path)).toBeNull();
  await held.release();
  const again = await localTarget.tryLock(path);
  expect(again).not.toBeNull();
  await again.release();
});

test("the lock of a dead process is taken over", async () => {
  const path = join(tempFolder(), "lock");
  mkdirSync(`${path}.lock`);
  utimesSync(`${path}.lock`, new Date(0), new Date(0));
  const held = await localTarget.tryLock(path);
  expect(held).not.toBeNull();
  await held.release();
});
