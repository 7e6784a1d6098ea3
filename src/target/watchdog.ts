import { spawn } from "node:child_process";
import type { Socket } from "node:net";

/*
 * Children run in process groups of their own, so nothing would end them if this process were
 * killed outright. The watchdog is a shell that holds the other end of a pipe: each line is the
 * current list of groups ("g") or one scratch folder ("d"), and when the pipe closes, however that
 * came about, it clears them away.
 */
const SCRIPT = `
trap '' INT TERM HUP
groups=
while IFS= read -r line; do
  case $line in
    g*) groups=\${line#g} ;;
    d*) set -- "$@" "\${line#d}" ;;
  esac
done
for group in $groups; do kill -s KILL -- "-$group"; pkill -KILL -s "$group"; done
[ $# -eq 0 ] || rm -rf -- "$@"
`;

const groups = new Set<number>();
let pipe: Socket | null = null;

/** Windows needs none: Node puts children in a job object that dies with their parent. */
export function startWatchdog(): void {
  if (pipe || process.platform === "win32") return;
  const shell = spawn("/bin/sh", ["-c", SCRIPT], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
    cwd: "/",
    env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" },
  });
  // Without a shell, children are still ended on every exit that this process lives to see.
  shell.on("error", () => {});
  shell.unref();
  pipe = shell.stdin as Socket;
  pipe.on("error", () => {});
  pipe.unref();
}

export function watchGroup(pid: number): void {
  groups.add(pid);
  sendGroups();
}

export function forgetGroup(pid: number): void {
  groups.delete(pid);
  sendGroups();
}

export function watchFolder(path: string): void {
  startWatchdog();
  // A line break would split the path into another one, which must never be removed.
  if (!path.includes("\n")) pipe?.write(`d${path}\n`);
}

function sendGroups(): void {
  pipe?.write(`g${[...groups].join(" ")}\n`);
}
