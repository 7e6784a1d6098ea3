import { join } from "node:path";
import type { Target } from "../../../system/target/target.ts";

const PROBE_MS = 10_000;

/** Ubuntu's `perf` only starts the one for the running kernel, though those for others work too. */
export async function perfPrograms(target: Target): Promise<string[]> {
  const tools = "/usr/lib/linux-tools";
  const [onPath, [kernels]] = await Promise.all([target.which("perf"), target.list([tools])]);
  const others = (kernels ?? []).toReversed().map((kernel) => join(tools, kernel, "perf"));
  const files = await target.stat(others).catch(() => []);
  return [...onPath, ...others.filter((_, index) => files[index]?.executable)];
}

/** One that starts, which is enough to read a recording. */
export async function startingPerf(target: Target, signal?: AbortSignal): Promise<string> {
  const paths = await perfPrograms(target);
  if (paths.length <= 1) return paths[0] ?? "perf";
  const asks = paths.map((path) => ({ argv: [path, "--version"] }));
  const outcomes = await target.run(asks, { timeoutMs: PROBE_MS, signal });
  return paths.find((_, index) => outcomes[index]?.code === 0) ?? "perf";
}
