/** A server that cannot use its drafter logs why, and then serves without it. */
import { type Drafting, FILE_ALONE } from "../drafting.ts";
import { type Failed, failure, type Session } from "../engine.ts";

// adding speculative implementation 'ngram-mod'
const STARTED = /adding speculative implementation '([\w-]+)'/;
const MISMATCH = /draft model .* must (closely )?match target model.*/;
const GAVE_UP =
  /(failed to initialize speculative|speculative decoding (is )?not supported|draft model is not specified|MTP is not supported with).*/;
const MAX_REASON_CHARS = 300;

export class DraftWatch {
  readonly #started: string[] = [];
  #mismatch: string | undefined;
  #gaveUp: string | undefined;

  add(line: string): void {
    const kind = STARTED.exec(line)?.[1];
    if (kind) this.#started.push(kind);
    this.#mismatch ??= MISMATCH.exec(line)?.[0];
    this.#gaveUp ??= GAVE_UP.exec(line)?.[0];
  }

  /** `null` if all is well. `speculates` is what `/slots` says, where it answers. */
  failure(drafting: Drafting, speculates: boolean | null): Failed | null {
    const asked = drafting.map(({ kind }) => kind).filter((kind) => kind !== FILE_ALONE);
    const missing = asked.filter((kind) => !this.#started.includes(kind));
    const partly = this.#started.length > 0 && missing.length > 0;
    if (asked.length === 0 || !(this.#gaveUp || speculates === false || partly)) return null;
    const lost = partly && speculates ? missing : asked;
    const reason = (this.#mismatch ?? this.#gaveUp)?.slice(0, MAX_REASON_CHARS).trim();
    const ending = reason ? `: ${reason}` : ", and its log does not say why.";
    return failure("setting", `llama-server started without ${lost.join(" and ")}${ending}`);
  }
}

export interface ChecksDrafting {
  /** `null` if the server runs all of these drafters. */
  draftFailure(drafting: Drafting): Promise<Failed | null>;
}

/** Fails a start whose drafter does not run. A launch that is left to the engine is taken as it is. */
export function requiringDrafters(session: Session): Session {
  const start = session.start?.bind(session);
  if (!start) return session;
  return {
    ...session,
    async start(launch, limits, ...rest) {
      const endpoint = await start(launch, limits, ...rest);
      const drafting = launch.settings.drafting ?? [];
      if ("failure" in endpoint || launch.automatic || drafting.length === 0) return endpoint;
      const server = endpoint as typeof endpoint & ChecksDrafting;
      let failed: Failed | null | undefined;
      try {
        const answer = await server.within(limits.loadTimeoutMs, () =>
          server.draftFailure(drafting),
        );
        failed = "failure" in answer ? answer : answer.value;
        return failed ?? server;
      } finally {
        if (failed !== null) await server.stop();
      }
    },
  };
}
