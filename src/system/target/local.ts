import { createReadStream } from "node:fs";
import fs from "node:fs/promises";
import type { AddressInfo } from "node:net";
import os from "node:os";
import { dirname, join, resolve } from "node:path";
import { KIB } from "../units.ts";
import { sideBySide } from "./child.ts";
import { hashFile, linkFile, makeScratch, readRange, statFile } from "./local-files.ts";
import { runLocal, spawnLocal } from "./local-process.ts";
import { findOnPath } from "./search-path.ts";
import type { Held, SystemFacts, Target } from "./target.ts";
import { tryLock } from "./local-lock.ts";

/** This machine. */
export const localTarget: Target = {
  platform: process.platform,
  arch: process.arch,
  env: process.env,
  get homeFolder(): string {
    return os.homedir();
  },

  spawn: spawnLocal,
  run: (commands, limits) => sideBySide(commands, limits, runLocal),
  which: (name) => findOnPath(localTarget, name),
  system: () => Promise.resolve(systemFacts()),

  resolve: (path) => resolve(/^~([/\\]|$)/.test(path) ? join(os.homedir(), path.slice(1)) : path),
  stat: (paths) => Promise.all(paths.map(statFile)),
  readTexts: (paths) => Promise.all(paths.map((p) => fs.readFile(p, "utf8").catch(() => null))),
  list: (folders) => Promise.all(folders.map(listFolder)),
  read: readRange,
  stream: (path) => createReadStream(path, { highWaterMark: 256 * KIB }),
  hash: hashFile,
  async copy(localPath, path): Promise<void> {
    await fs.mkdir(dirname(path), { recursive: true });
    await fs.copyFile(localPath, path);
  },
  link: linkFile,
  makeFolder: (path) => fs.mkdir(path, { recursive: true }).then(() => {}),
  remove: (paths) => Promise.all(paths.map((p) => fs.rm(p, { force: true }))).then(() => {}),
  rename: (from, to) => fs.rename(from, to),
  scratch: () => makeScratch(),

  forward: freePort,
  tryLock,
};

function listFolder(folder: string): Promise<string[] | null> {
  return fs.readdir(folder).then(
    (names) => names.sort(),
    () => null,
  );
}

function systemFacts(): SystemFacts {
  const cpus = os.cpus();
  return {
    release: os.release(),
    cpuName: cpus[0]?.model.trim() || null,
    logicalCpus: cpus.length || os.availableParallelism(),
    allowedCpus: os.availableParallelism(),
    totalMemoryBytes: os.totalmem(),
    freeMemoryBytes: os.freemem(),
    cpuBusyMs: cpus.reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0),
    cpuIdleMs: cpus.reduce((sum, { times }) => sum + times.idle, 0),
  };
}

async function freePort(): Promise<Held & { port: number; localPort: number }> {
  const server = (await import("node:net")).createServer();
  await new Promise<void>((done, fail) => server.once("error", fail).listen(0, "127.0.0.1", done));
  const { port } = server.address() as AddressInfo;
  await new Promise((done) => server.close(done));
  return { port, localPort: port, release: () => Promise.resolve() };
}
