/** Starts a Python server with OpenAI's interface on a free loopback port. */
import type { Target } from "../../system/target/target.ts";
import { type Failed, type Failure, failure, type Limits } from "../engine.ts";
import { untilReady, EngineProcess } from "../engine-process.ts";
import type { Connection } from "../http.ts";
import type { TextServer } from "../text-endpoint.ts";

/** A line of the log that explains a failure, and what to add to it. */
export type Cause = readonly [line: RegExp, kind: Failure["kind"], advice?: string];

export interface ServerStart {
  target: Target;
  /** Without its address. */
  argv: readonly string[];
  env?: Readonly<Record<string, string>>;
  limits: Limits;
  causes: readonly Cause[];
  /** It rejects if the server will never be. */
  isReady(connection: Connection): Promise<boolean>;
  onLog?: ((line: string) => void) | undefined;
}

export type RunningServer = Omit<TextServer, "chat"> & { connection: Connection };

const POLL_MS = 100;
const MAX_CAUSE_CHARS = 600;
/** Python's start and its imports vary far more than a load of llama.cpp does. */
const LEAST_LOAD_MS = 60_000;
/** A name that is not on this machine is then an error, and no download. */
const ENV = { HF_HUB_OFFLINE: "1", PYTHONUNBUFFERED: "1", PYTHONUTF8: "1", NO_COLOR: "1" } as const;
const USUAL_CAUSES: readonly Cause[] = [
  [/unrecognized arguments.*/, "setting", "It may be too old for that flag."],
  [/error: argument .*/, "setting"],
  [/\w*(OutOfMemory|Memory)Error.*/, "out-of-memory"],
  [/\b(ModuleNotFound|Import)Error: .*/, "engine", "Its Python environment is broken."],
  // The first is the root of those that follow.
  [/\b\w+(Error|Exception): .*/, "crash"],
];

export async function startServer(start: ServerStart): Promise<RunningServer | Failed> {
  const { target, limits } = start;
  const causes = [...start.causes, ...USUAL_CAUSES];
  const seen = new Map<Cause, string>();
  const onLog = (whole: string): void => {
    const line = whole.slice(0, MAX_CAUSE_CHARS);
    start.onLog?.(line);
    for (const cause of causes) {
      const text = cause[0].exec(line)?.[0];
      if (text && !seen.has(cause)) seen.set(cause, text);
    }
  };
  const tunnel = await target.forward();
  const startedMs = performance.now();
  const argv = [...start.argv, "--host", "127.0.0.1", "--port", String(tunnel.port)];
  const command = { argv, env: { ...ENV, ...start.env }, startsGroups: true };
  const server = new EngineProcess<never>(target, command, () => undefined, onLog);
  const connection = { base: new URL(`http://127.0.0.1:${tunnel.localPort}/v1`) };
  const stop = (): Promise<void> => server.stop().then(() => tunnel.release());
  const within: RunningServer["within"] = async (timeoutMs, work) => {
    const outcome = await server.within(timeoutMs, limits.signal, work);
    const cause = causes.find((one) => seen.has(one));
    if (!("failure" in outcome) || !cause) return outcome;
    const { kind, killed } = outcome.failure;
    if (kind === "timeout" || killed || (cause[1] === "crash" && kind === "out-of-memory"))
      return outcome;
    return failure(cause[1], `${seen.get(cause)?.replace(/\.?$/, ".")} ${cause[2] ?? ""}`.trim());
  };

  let started = false;
  try {
    const ready = await within(Math.max(limits.loadTimeoutMs, LEAST_LOAD_MS), () =>
      untilReady(
        () => start.isReady(connection),
        () => server.exit !== null,
        POLL_MS,
      ),
    );
    if ("failure" in ready) return ready;
    started = true;
    seen.clear();
    server.log.forgetErrors();
    const loadSeconds = (performance.now() - startedMs) / 1000;
    return { connection, loadSeconds, report: () => null, within, stop };
  } finally {
    if (!started) await stop();
  }
}
