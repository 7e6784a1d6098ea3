import { isatty } from "node:tty";
import { InputError } from "../errors.ts";
import type { Observed } from "../events.ts";
import { localTarget } from "./local.ts";
import type { Target } from "./target.ts";

export interface TargetOptions {
  /** Measure another machine: a name from `addTarget`, or a destination of ssh's. */
  target?: string | undefined;
}

type Given = TargetOptions & Pick<Observed, "signal"> & { copyModel?: boolean | undefined };

/**
 * Runs `work` on the machine that the options name. Another machine is left clean however it ends,
 * and the loss of the connection aborts it as Ctrl-C does.
 */
export async function onTarget<Options extends Given, T>(
  options: Options,
  work: (target: Target, options: Options) => Promise<T>,
): Promise<T> {
  const { target: name, signal } = options;
  if (name === undefined && options.copyModel) {
    const message = "--copy-model sends a model to another machine, and none is named.";
    throw new InputError("bad-usage", message, "Add --target, or leave it out.");
  }
  if (name === undefined) return work(localTarget, options);
  const [{ connectSsh }, { hasName, readTargets }] = await Promise.all([
    import("./ssh/target.ts"),
    import("../store/targets.ts"),
  ]);
  const { destination = name, path } = (await readTargets()).find(hasName(name)) ?? {};
  const interactive = isatty(0) && isatty(2);
  const target = await connectSsh(destination, { name, path, interactive, signal });
  const { lost } = target;
  try {
    const watched = { ...options, signal: AbortSignal.any([signal ?? [], lost].flat()) };
    const result = await work(target, watched);
    await target.leave();
    return result;
  } catch (error) {
    // Whatever failed first, the loss is the cause.
    const cause: unknown = lost.aborted && !signal?.aborted ? lost.reason : error;
    await target.release();
    throw cause;
  }
}
