/*
 * The clock that perf stamps samples by, which on another machine is not ours, and which no shell can
 * read. So a recorded shell renames itself before each answer, and perf stamps each new name.
 */
import { createInterface } from "node:readline";
import { WorkError } from "../../../../system/errors.ts";
import type { Perf } from "./probe.ts";
import { errorText, ending, finished } from "../run-tool.ts";

const EXCHANGES = 8;
const ANSWERING = 'echo; while read -r name; do printf %s "$name" > /proc/$$/comm; echo; done';
// tick3 4242 8312.051744301: PERF_RECORD_COMM: tick3:4242/4242
const RENAMED = /(\d+\.\d{9}): PERF_RECORD_COMM: tick(\d+):/g;

/** By our clock. */
export function nowNs(): number {
  return Number(process.hrtime.bigint());
}

/** Added to the time at which something arrives, it gives perf's time for when that was sent. */
export async function clockOffsetNs(
  { path, privilege, record }: Perf,
  file: string,
  signal: AbortSignal | undefined,
): Promise<number> {
  const shell = ["/bin/sh", "-c", ANSWERING];
  const child = privilege.spawn([...record, "-F", "1", "-o", file, "--", ...shell]);
  const arrivalsNs: number[] = [];
  createInterface({ input: child.stdout }).on("line", () => {
    const count = arrivalsNs.push(nowNs());
    if (count <= EXCHANGES) child.stdin.write(`tick${count}\n`);
    else child.stdin.end();
  });
  await ending(child, signal);
  const script = [path, "script", "--ns", "--show-task-events", "-F", "time", "-i", file];
  const listed = await finished(privilege.spawn(script), signal);
  const offsetsNs = [...listed.stdout.matchAll(RENAMED)].map(
    ([, seconds, count]) => Number(seconds) * 1e9 - (arrivalsNs[Number(count)] ?? Infinity),
  );
  // The answer that came quickest has the largest.
  const offsetNs = Math.max(...offsetsNs);
  if (Number.isFinite(offsetNs)) return offsetNs;
  const message = `perf's clock, which tells the phases apart, could not be read. ${errorText(listed)}`;
  const fix = "Profile the engine's own command, with `llamatach profile -- COMMAND`.";
  throw new WorkError("perf-failed", message, fix);
}
