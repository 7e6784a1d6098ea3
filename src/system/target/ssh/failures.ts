import { quote } from "shlex";
import { InputError, WorkError } from "../../errors.ts";
import type { Exit } from "../target.ts";

interface Cause {
  pattern: RegExp;
  code: string;
  says: string;
  fix: (destination: string, log: string) => string;
}

/** By what OpenSSH prints. The first that matches counts. */
const CAUSES: readonly Cause[] = [
  {
    pattern:
      /^.*(?:host key for .* has changed|Offending \w+ key in|IDENTIFICATION HAS CHANGED).*$/im,
    code: "host-key-changed",
    says: "has a changed host key",
    fix: (_, log) => {
      const removal = /^\s*(ssh-keygen -f .*?)\s*$/m.exec(log)?.[1] ?? "ssh-keygen -R HOST";
      return `It may be another machine. If its owner confirms the new key, remove the old one with: ${removal}`;
    },
  },
  {
    pattern: /^.*Host key verification failed.*$/m,
    code: "host-key-unknown",
    says: "has an unknown host key",
    fix: (destination) => `Run \`ssh ${destination}\` once in a terminal, and check the key there.`,
  },
  {
    pattern: /^.*(?:Permission denied \(|Too many authentication failures).*$/m,
    code: "key-refused",
    says: "refused the key",
    fix: (destination) =>
      `Check the user's name. Load your key with \`ssh-add\`, or install it with \`ssh-copy-id ${destination}\`.`,
  },
  {
    pattern:
      /^.*(?:Could not resolve hostname|connect to host|open failed|timed out|Connection (?:closed|reset) by).*$/m,
    code: "host-unreachable",
    says: "is unreachable",
    fix: (destination) =>
      `Check its name and port, and that it is on. \`ssh -v ${destination}\` shows each step.`,
  },
];

/** Why ssh ended before the target's shell answered. */
export function connectError(destination: string, exit: Exit, printed: string): WorkError {
  if (exit.startError !== null) {
    const fix = "Install OpenSSH's client, as with `apt install openssh-client`.";
    return new WorkError("ssh-missing", `ssh cannot be started (${exit.startError}).`, fix);
  }
  const log = printed.replaceAll("\r", "");
  const last = log.trim().split("\n").at(-1)?.slice(0, 300) ?? "";
  // Any other status is the remote shell's.
  const cause = exit.code === 255 ? CAUSES.find(({ pattern }) => pattern.test(log)) : undefined;
  if (cause) {
    const line = cause.pattern.exec(log)?.[0].replace(/^[@\s]+|[@\s]+$/g, "");
    const message = `${destination} ${cause.says}. ssh says: ${line}`;
    return new WorkError(cause.code, message, cause.fix(quote(destination), log));
  }
  return new WorkError(
    "target-unusable",
    `${destination} did not start a shell. ${last && `It says: ${last}`}`.trim(),
    `It needs /bin/sh and a temporary folder to write in. Try \`ssh ${quote(destination)} mktemp -d\`.`,
  );
}

export function lostError(destination: string): WorkError {
  return new WorkError(
    "connection-lost",
    `The connection to ${destination} was lost.`,
    "What ran there stops by itself. Run the same command again; a tune goes on where it was.",
  );
}

export function sessionError(destination: string): WorkError {
  return new WorkError(
    "session-refused",
    `${destination} refused another session on the connection.`,
    "Set MaxSessions in its sshd_config to 10, the default, or more.",
  );
}

export function forwardingError(destination: string): WorkError {
  return new WorkError(
    "forwarding-refused",
    `${destination} does not forward ports, so its llama-server cannot be reached.`,
    "Allow it with `AllowTcpForwarding local` in its sshd_config, and without `restrict` on your key.",
  );
}

/** `HOST`, `USER@HOST`, a name in the user's ssh config, or `ssh://USER@HOST:PORT`. */
export function checkDestination(destination: string): void {
  const refuse = (cause: string, fix: string): InputError =>
    new InputError(
      "bad-target",
      `${JSON.stringify(destination)} is no destination: ${cause}.`,
      fix,
    );
  const usual = "Write it as USER@HOST, or as ssh://USER@HOST:PORT.";
  // ssh hands the user and the host to a ProxyCommand, and that to a shell.
  if (/(^|^ssh:\/\/|@)-/.test(destination)) {
    const fix = "Put ssh's options in ~/.ssh/config, under a Host, and give that name.";
    throw refuse("it starts with -, so ssh would take it for an option", fix);
  }
  if (/^([^@:]*@)?[^@:]+:\d+$/.test(destination)) {
    throw refuse("ssh takes no port in that form", `Write it as ssh://${destination}`);
  }
  if (!/^(ssh:\/\/)?([\p{L}\d_.+@\\-]+@)?[\p{L}\d_.:%[\]-]+$/u.test(destination)) {
    throw refuse(destination === "" ? "it is empty" : "no user or host is spelled so", usual);
  }
}
