/** What ends a piece of work early: a signal, or a time limit. */

/** Node's timers overflow above this, and fire at once. */
const MAX_TIMEOUT_MS: number = 2 ** 31 - 1;

/** Calls `act` when one of `causes` aborts, or at once if one has. Gives a way to stop listening. */
export function onAbort(causes: readonly (AbortSignal | undefined)[], act: () => void): () => void {
  for (const cause of causes) cause?.addEventListener("abort", act);
  if (causes.some((cause) => cause?.aborted)) act();
  return () => {
    for (const cause of causes) cause?.removeEventListener("abort", act);
  };
}

/** As `setTimeout`, but the limit may be infinite. */
export function startTimer(timeoutMs: number, expire: () => void): NodeJS.Timeout {
  return setTimeout(expire, Math.min(timeoutMs, MAX_TIMEOUT_MS));
}
