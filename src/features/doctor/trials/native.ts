/** What a llama.cpp built for this CPU would give, without building one. */
import { dirname } from "node:path";
import { failure } from "../../../engines/engine.ts";
import { loadTimeoutMs, runTimeoutMs, slowestPace } from "../../../measure/pace.ts";
import { BUILT_IN } from "../../../engines/locate.ts";
import type { Settings } from "../../../engines/settings.ts";
import { locateLibraries } from "../../microbench/index.ts";
import type { Target } from "../../../system/target/target.ts";
import { workerArgv } from "../../../system/target/worker.ts";
import type { Method, Timer } from "./pairs.ts";

/** For Linux, where the embedded engine's CPU build loads no GPU. */
export async function nativeTimer(
  target: Target,
  { threads, fa }: Settings,
  method: Method,
): Promise<Timer> {
  const { model, workload, timeoutSeconds, signal } = method;
  const { variants } = await locateLibraries(target, BUILT_IN);
  const argv = [
    ...workerArgv(target, "features/doctor/trials/native-worker.js"),
    dirname(variants[0]?.paths.base ?? ""),
    model.summary.path,
    ...[threads, workload.genTokens, Number(fa)].map(String),
  ];
  const timeoutMs =
    runTimeoutMs(workload, slowestPace(model), timeoutSeconds) +
    loadTimeoutMs(model, timeoutSeconds);
  return async () => {
    const command = { argv, env: { NODE_OPTIONS: undefined } };
    const [outcome] = await target.run([command], { timeoutMs, signal });
    const tg = Number(outcome?.stdout);
    if (outcome?.code === 0 && tg > 0) return { tg };
    const said = /^Error: (.*)/m.exec(outcome?.stderr ?? "")?.[1];
    const ended = `The embedded engine ended with ${outcome?.signal ?? outcome?.code}.`;
    return failure("crash", said ?? ended);
  };
}
