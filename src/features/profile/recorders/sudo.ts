/** `--root`. Only a recorder is ever raised, and only through sudo. */
import { WorkError } from "../../../system/errors.ts";
import type { Child, Target } from "../../../system/target/target.ts";
import type { RecordOptions } from "./recording.ts";
import { finished } from "./run-tool.ts";

export interface Privilege {
  /** It goes through sudo. */
  raised: boolean;
  spawn(argv: readonly string[]): Child;
}

export async function findPrivilege(
  target: Target,
  { root, askPassword, signal }: RecordOptions,
): Promise<Privilege> {
  const through = (prefix: readonly string[], input = ""): Privilege => ({
    raised: prefix.length > 0,
    spawn: (argv) => {
      const child = target.spawn({ argv: [...prefix, ...argv], env: { LC_ALL: "C" } });
      child.stdin.write(input);
      return child;
    },
  });
  const plain = through([]);
  if (!root || (await finished(plain.spawn(["id", "-u"]), signal)).stdout.trim() === "0")
    return plain;

  let privilege = through(["sudo", "-n", "--"]);
  let tried = await finished(privilege.spawn(["true"]), signal);
  if (/password|authentication/i.test(tried.stderr) && askPassword) {
    // Our children have no terminal. With -k, sudo reads the line each time, so nothing else can.
    privilege = through(["sudo", "-S", "-k", "-p", "", "--"], `${await askPassword()}\n`);
    tried = await finished(privilege.spawn(["true"]), signal);
  }
  if (tried.code === 0) return privilege;
  const cause = tried.startError ? "there is no sudo on PATH." : `it said: ${tried.stderr.trim()}`;
  const fix = "Leave out --root, run it in a terminal to give a password, or run it as root.";
  throw new WorkError("sudo-refused", `--root needs sudo, and ${cause}`, fix);
}
