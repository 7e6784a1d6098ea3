import { existsSync } from "node:fs";
import { delimiter } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { canStartBox, startBox } from "../../bench/support/sshd.ts";
import { connectSsh } from "../../src/system/target/ssh/target.ts";
import { llamatach } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { need } from "../support/needs.ts";

export const AWKWARD_NAME = `it's "a" $name`;
export const PATIENT = { timeout: 60_000 };

/** A real sshd, and an `ssh` on PATH that knows it as `box`. Both last for one test. */
export async function openBox(context, options = {}) {
  need(context, canStartBox(), "needs openssh-server, and root for a mount namespace");
  need(context, existsSync(options.shell ?? "/bin/bash"), `needs ${options.shell}`);
  const box = await startBox(options);
  vi.stubEnv("PATH", `${box.folder}${delimiter}${process.env.PATH}`);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    box.stop();
  });
  return box;
}

/** The built CLI, with that `ssh` on its PATH. */
export function cliFor(box, cwd = tempFolder()) {
  return llamatach({ PATH: `${box.folder}${delimiter}/usr/bin${delimiter}/bin` }, cwd);
}

export async function connect(destination = "box", options = {}) {
  const target = await connectSsh(destination, options);
  onTestFinished(() => target.release());
  return target;
}

export function expectNothingLeft(box) {
  return expect.poll(() => box.leftovers(), PATIENT).toEqual([]);
}
