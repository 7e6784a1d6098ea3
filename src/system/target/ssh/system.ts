/** Reads what `lt_hello` and `lt_system` print. */
import { dirname } from "node:path/posix";
import { KIB } from "../../units.ts";
import type { Install, SystemFacts } from "../target.ts";
import { parseCpuList } from "../proc.ts";

interface Hello {
  pid: number;
  /** The connection's temporary folder. */
  root: string;
  platform: NodeJS.Platform;
  arch: string;
  hostName: string;
  folder: string;
  install: Install | null;
  portsInUse: Set<number>;
  env: Record<string, string>;
}

/** Node's names for what `uname -m` prints. */
const ARCHES: Readonly<Record<string, string>> = {
  x86_64: "x64",
  amd64: "x64",
  aarch64: "arm64",
  armv7l: "arm",
  i686: "ia32",
  ppc64le: "ppc64",
};
/** /proc/stat counts in these on every architecture that Node runs on. */
const TICK_MS = 10;

export function readHello(output: string): Hello {
  const [pid, root = "", system = "", machine = "", hostName = "", folder = "", ...rest] =
    output.split("\0");
  const [node = "", bin = "", versionLine = "", sockets = "", ...variables] = rest;
  const version = /"version": *"([^"]+)"/.exec(versionLine)?.[1];
  // 0: 0100007F:1F90 ... in /proc/net/tcp; tcp4 0 0 127.0.0.1.8080 ... from netstat.
  const ports = [
    ...[...sockets.matchAll(/^ *\d+: \w+:(\w{4})/gm)].map(([, hex]) => Number(`0x${hex}`)),
    ...[...sockets.matchAll(/^tcp\S* +\d+ +\d+ +\S+[.:](\d+) /gm)].map(([, port]) => Number(port)),
  ];
  return {
    pid: Number(pid),
    root,
    platform: system.toLowerCase() as NodeJS.Platform,
    arch: ARCHES[machine] ?? machine,
    hostName,
    folder,
    install: node && version ? { node, dist: `${dirname(dirname(bin))}/`, version } : null,
    portsInUse: new Set(ports),
    env: Object.fromEntries(
      variables.flatMap((entry) => {
        const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(entry) ?? [];
        return name ? [[name, value]] : [];
      }),
    ),
  };
}

export function readSystem(output: string): SystemFacts {
  const field = (name: string): string | null =>
    new RegExp(`^(?:${name})\\s*:\\s*(.+)$`, "m").exec(output)?.[1] ?? null;
  const amount = (name: string): number => Number.parseInt(field(name) ?? "0", 10);
  // cpu  user nice system idle ...
  const ticks = /^cpu +(.*)$/m.exec(output)?.[1]?.split(" ").map(Number) ?? [];
  const [user = 0, nice = 0, kernel = 0, idle = 0] = ticks;
  const logicalCpus = output.match(/^cpu\d/gm)?.length ?? (amount("hw.ncpu") || 1);
  const allowed = parseCpuList(field("Cpus_allowed_list")).length;
  return {
    release: output.slice(0, output.indexOf("\n")),
    cpuName: field("model name|machdep.cpu.brand_string")?.trim() ?? null,
    logicalCpus,
    allowedCpus: Math.min(allowed || Infinity, logicalCpus),
    totalMemoryBytes: amount("MemTotal") * KIB || amount("hw.memsize") || amount("hw.physmem"),
    freeMemoryBytes: amount("MemAvailable") * KIB,
    cpuBusyMs: (user + nice + kernel) * TICK_MS,
    cpuIdleMs: idle * TICK_MS,
  };
}
