/** Measures what a smaller cache loses, which it must be known to before it may win. */
import { cacheName, shrinksCache } from "../../../engines/cache-types.ts";
import type { Settings } from "../../../engines/settings.ts";
import { DEFAULT_MAX_KLD, judgeLoss } from "../../../measure/quality/divergence.ts";
import type { Divergences } from "../../../measure/quality/measure.ts";
import { chunkLength, looksAt } from "../../../measure/quality/plan.ts";
import { totalTokens, withPrompts } from "../../../measure/text/prompt.ts";
import { LlamatachError } from "../../../system/errors.ts";
import { fingerprint } from "../../../system/store/cache.ts";
import type { CacheLoss } from "../record.ts";
import { baselineOf, LEAST_PAIRS, roundsSeconds } from "./confirm/rounds.ts";
import type { Finalist } from "./confirm/verdict.ts";
import type { SearchContext } from "./context.ts";
import { type Candidate, deploymentId, type SearchControl } from "./problem.ts";
import { OVERRUN } from "./runner.ts";

type Cache = Pick<Settings, "ctk" | "ctv">;

const NO_TIME = "The budget left no time for it.";

export class CacheLosses {
  readonly #context: SearchContext;
  readonly #control: SearchControl;
  readonly #known = new Map<string, CacheLoss>();

  constructor(context: SearchContext, control: SearchControl) {
    this.#context = context;
    this.#control = control;
  }

  /** Whether its cache is smaller than the defaults', or than what the user runs with or pins. */
  shrinks(candidate: Candidate): boolean {
    return shrinksCache(this.#context.defaults(candidate), candidate.settings);
  }

  /** What has been found of its cache. */
  of(candidate: Candidate): CacheLoss | undefined {
    return this.#known.get(keyOf(candidate));
  }

  /** As `of`, for a winner, whose smaller cache must never pass in silence. */
  ofWinner(winner: Candidate): CacheLoss | undefined {
    if (!this.shrinks(winner)) return undefined;
    return this.of(winner) ?? { verdict: "unmeasured", cause: NO_TIME };
  }

  /** Whether its cache may win. Measuring leaves the time to confirm it against `others`. */
  async admits(candidate: Candidate, others: readonly Finalist[]): Promise<boolean> {
    if (!this.shrinks(candidate)) return true;
    const loss = this.of(candidate) ?? (await this.#measure(candidate, others));
    this.#known.set(keyOf(candidate), loss);
    return loss.verdict === "within";
  }

  async #measure(candidate: Candidate, others: readonly Finalist[]): Promise<CacheLoss> {
    const { problem, log } = this.#context;
    const { journal, checkpoint } = this.#control;
    const { maxKld = DEFAULT_MAX_KLD.cache } = problem;
    const unmeasured = (cause: string): CacheLoss => ({ verdict: "unmeasured", cause });
    if (problem.workload.task) return unmeasured("This server predicts no tokens to compare.");
    const { facts, traits } = candidate.engine;
    if (traits.ownDefaults)
      return unmeasured(`${facts.kind} takes only text, and gives no tokens to compare.`);
    const depth = this.#depth(candidate);
    const reference = this.#reference(candidate, depth);
    if (!reference) return unmeasured("The larger cache does not fit even one request.");

    const key = `loss-${fingerprint([keyOf(candidate), reference, depth])}`;
    const measured =
      (journal[key] as Divergences | undefined) ??
      (await this.#compare(candidate, reference, { depth, maxKld }, others));
    if (typeof measured === "string") return unmeasured(measured);
    const [result] = measured.results;
    if (!result || "failure" in result) return unmeasured(result?.failure.message ?? "");
    journal[key] = measured;
    await checkpoint?.(log.trials);
    for (const { id, message } of measured.warnings) log.warn(id, message);
    const against = { ctk: reference.ctk, ctv: reference.ctv };
    return { verdict: judgeLoss(result, maxKld), against, ...result };
  }

  /** The result, or why there is none. */
  async #compare(
    candidate: Candidate,
    reference: Settings,
    asked: { depth: number; maxKld: number },
    others: readonly Finalist[],
  ): Promise<Divergences | string> {
    const context = this.#context;
    const { runner, log } = context;
    const { now, measureLoss, signal, deadlineSignal, timeoutSeconds } = this.#control;
    const { engine, model, settings } = candidate;
    const all = [...others.map((one) => one.candidate), candidate];
    const proof = OVERRUN * roundsSeconds(context, all, baselineOf(others), LEAST_PAIRS);
    const mostSeconds = runner.secondsLeft + runner.reserveSeconds - proof;
    const pace = Math.min(candidate.pace.pp, others.at(-1)?.candidate.pace.pp ?? Infinity);
    const [chunks] = looksAt(asked.depth);
    const seconds = 2 * (runner.costs.loadSeconds(candidate) + (chunks * asked.depth) / pace);
    if (OVERRUN * seconds > mostSeconds) return NO_TIME;
    context.announce(seconds + Math.max(proof, runner.reserveSeconds));

    const cutOff = mostSeconds < Infinity ? AbortSignal.timeout(Math.ceil(1000 * mostSeconds)) : [];
    const outOfTime = AbortSignal.any([deadlineSignal ?? [], cutOff].flat());
    // Placed alike, the two differ in nothing but the cache.
    const small = { ...reference, ctk: settings.ctk, ctv: settings.ctv };
    await runner.release();
    const started = now();
    try {
      return await measureLoss({
        ...asked,
        engine,
        reference: { model, settings: reference, label: `the ${cacheName(reference)} cache` },
        candidates: [{ model, settings: small, label: `the ${cacheName(small)} cache` }],
        timeoutSeconds,
        signal: AbortSignal.any([signal ?? [], outOfTime].flat()),
        onEvent: log.emit,
      });
    } catch (error) {
      signal?.throwIfAborted();
      if (outOfTime.aborted) return NO_TIME;
      if (!(error instanceof LlamatachError)) throw error;
      return error.code.startsWith("engine-") ? error.message : `${error.message} ${error.fix}`;
    } finally {
      runner.engineSeconds += now() - started;
    }
  }

  /** That of the workload's longest request, since a cache's errors grow with what it holds. */
  #depth({ engine, model }: Candidate): number {
    const { workload, texts } = this.#context.problem;
    const each = (texts?.rounds.flat() ?? []).map((prompt) => withPrompts(workload, [prompt]));
    const longest = Math.max(...[workload, ...each].map(totalTokens));
    const room = engine.traits.slotCtx ?? workload.ctx;
    return chunkLength(model, Math.min(longest, room - (room % 256)));
  }

  /** The same with the accepted cache. Where no context holds that, one request may still fit. */
  #reference(candidate: Candidate, depth: number): Settings | null {
    const { settings } = candidate;
    const accepted = this.#context.defaults(candidate);
    const larger = (half: keyof Cache): Cache[keyof Cache] =>
      shrinksCache(settings, { ...settings, [half]: accepted[half] })
        ? settings[half]
        : accepted[half];
    const undrafted = settings.drafting ? { ...settings, drafting: [] } : settings;
    const wanted = { ...undrafted, ctk: larger("ctk"), ctv: larger("ctv") };
    const placer = this.#context.placer(candidate);
    return placer.place(wanted) ?? (placer.ramHolds(wanted, depth) ? wanted : null);
  }
}

function keyOf(candidate: Candidate): string {
  return `${deploymentId(candidate)} ${cacheName(candidate.settings)}`;
}
