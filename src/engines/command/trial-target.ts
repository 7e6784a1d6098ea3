import type { Command, Target } from "../../system/target/target.ts";
import { flagVariables } from "../engine-process.ts";
import { environmentOf, type ServerCommand, valueOf } from "./command.ts";
import { ASSIGNMENT, FLAGS, SERVING_VARIABLE } from "./flags.ts";
import { isSecretVariable } from "../../system/secrets.ts";

/** Starts every program as the user's server is started: under its wrapper, with its variables. */
export function trialTarget(target: Target, command: ServerCommand): Target {
  const wrapper = command.wrapper.filter((word) => {
    const name = ASSIGNMENT.exec(word)?.[1];
    return !name || !(SERVING_VARIABLE.test(name) || isSecretVariable(name));
  });
  const kept = flagVariables(target).filter((name) => !SERVING_VARIABLE.test(name));
  const env = {
    ...Object.fromEntries(kept.map((name) => [name, target.env[name]])),
    // In a variable, a token does not show in the list of processes.
    [FLAGS.hubToken.variable ?? ""]: valueOf(
      command,
      environmentOf(command, target.env),
      "hubToken",
    ),
  };
  const wrapped = (inner: Command): Command => ({
    ...inner,
    argv: [...wrapper, ...inner.argv],
    env: { ...inner.env, ...env },
  });
  return {
    ...target,
    spawn: (inner) => target.spawn(wrapped(inner)),
    run: (commands, limits) => target.run(commands.map(wrapped), limits),
  };
}

/** The CPUs that a wrapper such as `taskset` or `numactl` leaves; `null` if that is unknown. */
export async function allowedCpus(wrapped: Target, signal?: AbortSignal): Promise<number | null> {
  const argv = wrapped.remote
    ? ["env", "-u", "OMP_NUM_THREADS", "-u", "OMP_THREAD_LIMIT", "nproc"]
    : [process.execPath, "-p", "String(os.availableParallelism())"];
  const [outcome] = await wrapped.run([{ argv }], { timeoutMs: 10_000, signal });
  return Number(outcome?.stdout.trim()) || null;
}
