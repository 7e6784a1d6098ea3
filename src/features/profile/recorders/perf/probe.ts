/** Finds a perf that works, by recording with it. No setting tells whether one will. */
import { dirname, join } from "node:path";
import { MIB } from "../../../../system/units.ts";
import type { Target } from "../../../../system/target/target.ts";
import { perfPrograms } from "../../import/perf/data.ts";
import { DENIED, perfObstacle } from "./obstacles.ts";
import { findPrivilege, type Privilege } from "../sudo.ts";
import type { CallGraph, Obstacle, RecordOptions } from "../recording.ts";
import { type ToolResult, finished } from "../run-tool.ts";
import { withScratch } from "../../../../system/target/scratch.ts";

export interface Perf {
  path: string;
  privilege: Privilege;
  /** `perf record` and the flags that it took. */
  record: string[];
  /** It may watch the kernel. */
  kernel: boolean;
}

/** The most stack that perf copies. ggml's frames overflow half of it, and perf's own 8 KiB by far. */
const STACK_BYTES = 65_528;
const CALL_GRAPH_FLAGS: Readonly<Record<CallGraph, string[]>> = {
  dwarf: ["--call-graph", `dwarf,${STACK_BYTES}`],
  fp: ["--call-graph", "fp"],
  none: [],
};
/** One buffer for each CPU. A sample with its stack is 64 KiB, so perf's own 512 KiB holds eight. */
const BUFFER = { mostBytes: 8 * MIB, allBytes: 256 * MIB, leastBytes: MIB } as const;
/** Some tens of milliseconds of work. */
const BUSY = ["/bin/sh", "-c", 'i=0; while [ "$i" -lt 10000 ]; do i=$((i+1)); done'];

export async function probePerf(
  target: Target,
  options: RecordOptions = {},
): Promise<Perf | { obstacle: Obstacle }> {
  const privilege = await findPrivilege(target, options);
  const { logicalCpus } = await target.system();
  const fitting = 2 ** Math.floor(Math.log2(BUFFER.allBytes / logicalCpus));
  return withScratch(target, async (folder) => {
    const file = join(folder, "probe.data");
    const run = (argv: string[]): Promise<ToolResult> =>
      finished(privilege.spawn(argv), options.signal);
    // -N leaves no copies of the binaries in ~/.debug.
    const always = [
      "-N",
      "-k",
      "CLOCK_MONOTONIC",
      ...CALL_GRAPH_FLAGS[options.callGraph ?? "dwarf"],
    ];
    const failures: ToolResult[] = [];
    for (const path of await perfPrograms(target)) {
      const record = await working(
        [path, "record", ...always],
        file,
        Math.min(BUFFER.mostBytes, fitting),
        run,
      );
      if (!Array.isArray(record)) {
        failures.push(record);
        continue;
      }
      // cycles:u, cycles:Pu or cpu_core/cycles/u where the kernel may not be watched
      const { stdout } = await run([path, "evlist", "-i", file]);
      // perf may add dummy:u for its own notes, whatever it may watch.
      const kernel = !/^(?!dummy).*[:/][a-zA-Z]*u[a-zA-Z]*$/m.test(stdout);
      return { path, privilege, record, kernel };
    }
    const full = failures.length > 0 ? await lackOfRoom(target, folder, options.signal) : null;
    return { obstacle: full ?? (await perfObstacle(target, failures, privilege.raised)) };
  });
}

/** On a full disk perf fails without a word. */
async function lackOfRoom(
  target: Target,
  folder: string,
  signal: AbortSignal | undefined,
): Promise<Obstacle | null> {
  const argv = ["dd", "if=/dev/zero", `of=${join(folder, "room")}`, `bs=${MIB}`, "count=4"];
  const { stderr } = await finished(target.spawn({ argv, env: { LC_ALL: "C" } }), signal);
  if (!/No space|quota/i.test(stderr)) return null;
  const message = `There is no room for a recording in ${dirname(folder)}.`;
  return { id: "scratch-full", message, fix: "Set TMPDIR to a folder with room for it." };
}

/** Changes one flag after another, until perf records or fails for a reason of its own. */
async function working(
  start: readonly string[],
  file: string,
  firstBufferBytes: number,
  run: (argv: string[]) => Promise<ToolResult>,
): Promise<string[] | ToolResult> {
  // Without this flag, which came in 5.1, perf takes a second to stop.
  let newer = ["--no-bpf-event"];
  let event: string[] = [];
  let callers: string[] = [];
  for (let bufferBytes = firstBufferBytes; ; ) {
    const buffer = bufferBytes >= BUFFER.leastBytes ? ["-m", `${bufferBytes / MIB}M`] : [];
    const record = [...start, ...newer, ...buffer, ...callers, ...event];
    const tried = await run([...record, "-F", "1000", "-o", file, "--", ...BUSY]);
    if (tried.code === 0 && (await tookSamples(start[0] ?? "perf", file, tried, run)))
      return record;
    if (newer.length > 0 && /unknown option/.test(tried.stderr)) newer = [];
    else if (buffer.length > 0 && /mapping pages|failed to mmap/.test(tried.stderr))
      bufferBytes /= 2;
    // Recent kernels refuse a user's call stacks unless their own frames are left out.
    else if (callers.length === 0 && newer.length > 0 && DENIED.test(tried.stderr))
      callers = ["--user-callchains"];
    // A virtual machine may offer a cycle counter that never counts.
    else if (event.length === 0 && !tried.startError) event = ["-e", "cpu-clock"];
    else return tried;
  }
}

/** Recent releases no longer count the samples as they end, so the file is asked. */
async function tookSamples(
  perf: string,
  file: string,
  { stderr }: ToolResult,
  run: (argv: string[]) => Promise<ToolResult>,
): Promise<boolean> {
  if (/\(~?[1-9]\d* samples\)/.test(stderr)) return true;
  return /[1-9]/.test((await run([perf, "script", "-F", "period", "-i", file])).stdout);
}
