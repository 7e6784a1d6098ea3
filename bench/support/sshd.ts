/*
 * A real sshd on loopback, with throwaway keys. It runs in a mount namespace of its own, where it
 * has one unprivileged user and its own /tmp, and where this checkout and root's home are hidden.
 * So the system is left as it was. It needs root.
 */
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { localTarget } from "../../src/system/target/local.ts";
import { type Link, openLink } from "./link.ts";

export const SSHD = "/usr/sbin/sshd";
export const HOME = "/home/guest's home";
const CHECKOUT: string = fileURLToPath(new URL("../..", import.meta.url));
const PACKAGE = `${HOME}/.local/lib/node_modules/llamatach`;
const BANNER = "echo Welcome to the box; echo 'You have mail' >&2";

export interface BoxOptions {
  shell?: string;
  /** llamatach is installed in ~/.local, which is not on the user's PATH. */
  installed?: boolean;
  /** A list for `taskset`, which makes it another machine than this one. */
  cpus?: string;
  /** More lines of sshd_config. */
  config?: string;
}

export interface Box {
  link: Link;
  /** Holds the keys and known_hosts, and an `ssh` that reads a config in which the host is `box`. */
  folder: string;
  /** Where a file in the user's home is on this machine. */
  inHome(name: string): string;
  /** Gives the user a copy of a file, and returns its path there. */
  give(file: string, name: string): string;
  /** The user's processes, and the files in the box's /tmp. */
  leftovers(): string[];
  stop(): void;
}

export function canStartBox(): boolean {
  return fs.existsSync(SSHD) && spawnSync("unshare", ["--mount", "true"]).status === 0;
}

export async function startBox(options: BoxOptions = {}): Promise<Box> {
  const folder = fs.mkdtempSync(join(tmpdir(), "sshd-"));
  const at = (...names: string[]): string => join(folder, ...names);
  const inHome = (name: string): string => at("home", basename(HOME), name);
  const uid = randomInt(50_000, 60_000);
  const own = (): unknown => execFileSync("chown", ["-hR", `${uid}:${uid}`, inHome("")]);
  const { port } = await localTarget.forward();
  const link = await openLink(port);
  for (const key of ["host", "user", "stranger"])
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", at(key)]);

  const files: Record<string, string> = {
    [at("passwd")]:
      `${fs.readFileSync("/etc/passwd", "utf8")}guest:*:${uid}:${uid}::${HOME}:${options.shell ?? "/bin/bash"}\n`,
    [inHome(".bashrc")]: BANNER,
    [inHome(".zshenv")]: BANNER,
    [inHome(".config/fish/config.fish")]: BANNER,
    // Or fish makes them in the background, from every manual page.
    [inHome(".local/share/fish/generated_completions/none")]: "",
    [inHome(".ssh/authorized_keys")]: fs.readFileSync(at("user.pub"), "utf8"),
    [at("known_hosts")]: `box ${fs.readFileSync(at("host.pub"), "utf8")}`,
    [at("sshd_config")]:
      `ListenAddress 127.0.0.1:${port}\nHostKey /run/box/host\nPidFile none\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n${options.config ?? ""}\n`,
    [at("ssh_config")]: clientConfig(folder, link.port),
    [at("ssh")]: `#!/bin/sh\nexec /usr/bin/ssh -F '${at("ssh_config")}' "$@"\n`,
  };
  for (const [path, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
  fs.mkdirSync(at("tmp"));
  fs.chmodSync(at("tmp"), 0o1777);
  const shared = sharedFolders(options, inHome);
  own();

  const script = mountScript(folder, shared);
  const confined = options.cpus ? ["taskset", "-c", options.cpus] : [];
  const sshd = spawn("unshare", ["--mount", ...confined, "sh", "-ec", script], { cwd: "/" });
  const said: string[] = [];
  const lines = createInterface({ input: sshd.stderr }).on("line", (line) => said.push(line));
  await once(lines, "line");
  if (!said[0]?.includes("Server listening")) throw new Error(`sshd: ${said.join("\n")}`);

  const processes = (): string[] =>
    spawnSync("ps", ["-ww", "-o", "stat=,pid=,args=", "-U", String(uid)], { encoding: "utf8" })
      .stdout.split("\n")
      .filter((line) => line !== "" && !line.startsWith("Z"));
  return {
    link,
    folder,
    inHome,
    give(file, name): string {
      fs.mkdirSync(dirname(inHome(name)), { recursive: true });
      fs.copyFileSync(file, inHome(name));
      own();
      return `${HOME}/${name}`;
    },
    leftovers: () => [...processes(), ...fs.readdirSync(at("tmp"))],
    stop(): void {
      link.close();
      sshd.kill();
      fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

function clientConfig(folder: string, port: number): string {
  return `Host jumping
  ProxyJump box
Host stranger
  IdentityFile ${folder}/stranger
Host * !stranger
  IdentityFile ${folder}/user
Host *
  HostName 127.0.0.1
  Port ${port}
  User guest
  HostKeyAlias box
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile ${folder}/known_hosts
`;
}

/** Folders and files of this machine that the box sees, and where. */
function sharedFolders(
  { installed }: BoxOptions,
  inHome: (name: string) => string,
): [from: string, to: string][] {
  const builds = process.env.LLAMATACH_BUILDS;
  const shared: [string, string][] = builds ? [[builds, builds]] : [];
  if (!installed) return shared;
  fs.mkdirSync(inHome(".local/bin"));
  fs.symlinkSync(`${PACKAGE}/dist/cli/bin.js`, inHome(".local/bin/llamatach"));
  const parts = ["dist", "node_modules", "package.json"];
  return [
    ...shared,
    [process.execPath, `${HOME}/.local/bin/node`],
    ...parts.map((part): [string, string] => [join(CHECKOUT, part), `${PACKAGE}/${part}`]),
  ];
}

/** What is shared is set aside first, since the folders that hold it are about to be hidden. */
function mountScript(folder: string, shared: readonly [string, string][]): string {
  const bind = (from: string, to: string): string =>
    `if [ -d "${from}" ]; then mkdir -p "${to}"; else mkdir -p "${dirname(to)}"; touch "${to}"; fi; mount --bind "${from}" "${to}"`;
  return [
    "mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd",
    bind(folder, "/run/box"),
    ...shared.map(([from], index) => bind(from, `/run/shared/${index}`)),
    `mount -t tmpfs -o mode=700 none "${CHECKOUT}"`,
    `mount -t tmpfs -o mode=755 none "${homedir()}"`,
    "mount --bind /run/box/passwd /etc/passwd",
    "mount --bind /run/box/home /home",
    "mount --bind /run/box/tmp /tmp",
    ...shared.map(([, to], index) => bind(`/run/shared/${index}`, to)),
    `exec ${SSHD} -D -e -f /run/box/sshd_config`,
  ].join("\n");
}
