/** Turns each finished exchange into its record, in the light of those before it. */
import { tokensOf, type WatchedRequest } from "../../../measure/load/watched.ts";
import { BYTES_PER_TOKEN } from "../../../measure/text/prompt.ts";
import { given } from "../../../system/checks.ts";
import type { Exchange } from "../wire/exchange.ts";
import type { Said } from "../wire/reply.ts";
import { type Asked, leaveOutStamp, opensWithStamp } from "../wire/request.ts";
import { Activity } from "./activity.ts";
import { type Miss, missOf, SAME_PLACE_TOKENS } from "./causes.ts";
import { Conversations, type Relation } from "./conversations.ts";
import { charsOf, extendsWhole, type Part, partsOf } from "./parts.ts";
import { ReadingSpeed } from "./reading-speed.ts";
import type { ServerFacts } from "./server-facts.ts";
import { rounded, timesOf } from "./times.ts";
import { tokensAt } from "./token-places.ts";

export interface Analysed {
  request: WatchedRequest;
  /** These two are the user's text. */
  asked: Asked | null;
  snippets?: { was: string; now: string } | undefined;
}

/** A request whose body was read. */
interface Subject {
  exchange: Exchange;
  asked: Asked;
  parts: Part[];
  request: WatchedRequest;
  index: number;
  model: unknown;
}

const SNIPPET = { before: 24, after: 120 } as const;
/** A prompt that shares less than this was read whole, whatever the cache held. */
const COLD_SHARE = 0.1;

export class Analyser {
  readonly activity: Activity = new Activity();
  readonly #server: ServerFacts;
  readonly #conversations = new Conversations();
  readonly #speed = new ReadingSpeed();
  readonly #originMs = performance.now();
  #reportsCache = false;
  #count = 0;

  constructor(server: ServerFacts) {
    this.#server = server;
  }

  /** `null` for a request that only loads or unloads Ollama's model. */
  async analyse(exchange: Exchange): Promise<Analysed | null> {
    const { startMs, endMs, failure, reply } = exchange;
    this.activity.open.delete(exchange);
    // The server may have started after the watch.
    if (!failure && !this.#server.hasProps && this.#server.mayBeLlamaServer)
      await this.#server.look(startMs);
    const asked = exchange.takeRequest();
    if (asked && exchange.route === "anthropic" && this.#server.hasProps) leaveOutStamp(asked);
    if (failure === "unreachable" || reply.fields.done_reason === "unload")
      this.#server.reloadedMs = endMs;
    if (/^(un)?load$/.test(reply.fields.done_reason)) return null;
    const said = this.#believed(exchange);
    const loaded =
      said.loadSeconds !== undefined && this.activity.wasLoad(exchange, said.loadSeconds);
    const request: WatchedRequest = {
      conversation: null,
      startSeconds: rounded((startMs - this.#originMs) / 1000),
      promptTokens: said.promptTokens ?? null,
      cachedTokens: said.cachedTokens ?? null,
      outputTokens: said.outputTokens ?? null,
      ...timesOf(exchange, said, this.#server.hasProps),
      ...(loaded && { loadSeconds: rounded(said.loadSeconds ?? 0) }),
      cause: null,
      ...given({ drafts: said.drafts, failure: failure ?? undefined }),
    };
    const index = this.#count++;
    const model = this.#server.hasProps ? null : (reply.fields.model ?? asked?.fields.model);
    try {
      if (!asked) return { request, asked };
      const subject = { exchange, asked, parts: partsOf(asked), request, index, model };
      return { request, asked, snippets: await this.#relate(subject) };
    } catch {
      // Its counts and times still hold.
      return { request: { ...request, conversation: null }, asked: null };
    } finally {
      this.activity.add(exchange, model);
    }
  }

  #believed({ reply, route, failure }: Exchange): Said {
    const said = reply.said();
    this.#reportsCache ||= Boolean(said.cachedTokens) || this.#server.hasProps;
    // The route needs the field, so Ollama, which has no such count, writes 0.
    if (route === "responses" && !this.#reportsCache && !reply.fields.timings)
      said.cachedTokens = undefined;
    // Anthropic's stream opens with a count of 0.
    if (failure) said.outputTokens = undefined;
    return said;
  }

  /** Adds its conversation, what it shares and any miss to its record. */
  async #relate(subject: Subject): Promise<Analysed["snippets"]> {
    const { exchange, parts, request, index } = subject;
    const relation = this.#conversations.relate(parts);
    request.conversation = this.#conversations.continued(relation);
    // A client that gave up may have done so for a miss of its own making.
    if (request.failure && request.failure !== "cancelled") return undefined;
    if (!request.failure) request.conversation ??= this.#conversations.begin();
    if (request.promptTokens === null)
      request.estimatedPromptTokens = Math.round(charsOf(parts) / BYTES_PER_TOKEN);
    // A prompt that was still being answered was in no cache yet.
    const wasCached = relation !== null && relation.earlier.endMs <= exchange.startMs;
    const miss = wasCached && !subject.asked.fillsIn ? await this.#missOf(subject, relation) : null;
    const [tokens, shared] = [
      tokensOf(request),
      relation ? sharedTokens(relation, request, miss) : 0,
    ];
    if (relation && shared > 0)
      request.shares = { back: index - relation.earlier.index, tokens: shared };
    if (!request.failure) this.#remember(subject, relation, shared, miss);

    const { cachedTokens, promptSeconds } = request;
    const read = tokens - (cachedTokens ?? Math.max(0, shared - (miss?.rereadTokens ?? 0)));
    if (promptSeconds !== null && (cachedTokens !== null || shared < COLD_SHARE * tokens))
      this.#speed.add(read, promptSeconds);
    if (!miss || !relation) return undefined;
    const { cause, rereadTokens, byClient, changed } = miss;
    const where = changed && {
      part: changed.role,
      number: changed.number,
      offset: relation.fork.offset,
    };
    const rereadSeconds = this.#speed.secondsFor(rereadTokens, read, request);
    Object.assign(request, { cause, rereadTokens, rereadSeconds }, given({ byClient, where }));
    if (opensWithStamp(subject.asked)) request.stamped = true;
    return changed && snippetsOf(relation, parts);
  }

  async #missOf(
    { exchange, asked, parts, request, model }: Subject,
    relation: Relation,
  ): Promise<Miss | null> {
    const server = this.#server;
    const { earlier, fork } = relation;
    const others = this.activity.between(earlier.endMs, exchange.reply.firstMs ?? exchange.endMs);
    const loaded = request.loadSeconds !== undefined;
    const swapped = [earlier, ...others].some((one) => one.model && model && one.model !== model);
    const byTime = this.#speed.cachedByTime(request, tokensAt(earlier, fork.chars).tokens);
    const evidence = {
      parts,
      promptTokens: tokensOf(request),
      cachedTokens: request.cachedTokens ?? (loaded ? 0 : byTime),
      counted: request.promptTokens !== null,
      othersRan: others.length > 0,
      oneSlot: server.record.slots === 1,
      reloaded: loaded || swapped || server.reloadedMs > earlier.endMs,
      hasStamp: asked.hasStamp === true,
      cacheOff: asked.fields.cache_prompt === false,
      overflowed: exchange.reply.fields.truncated === true,
      needsCheckpoints: server.record.cache === "window" || server.record.cache === "recurrent",
    };
    const miss = missOf(relation, evidence);
    if (!miss || miss.byClient || evidence.reloaded || evidence.cachedTokens !== 0) return miss;
    // Nothing at all was cached, as after a restart.
    if (server.hasProps) await server.look(exchange.startMs);
    return missOf(relation, { ...evidence, reloaded: server.reloadedMs > earlier.endMs });
  }

  #remember(
    { exchange, parts, request, index, model }: Subject,
    relation: Relation | null,
    shared: number,
    miss: Miss | null,
  ): void {
    const { fields, chars: written } = exchange.reply;
    const [chars, tokens, output] = [charsOf(parts), tokensOf(request), request.outputTokens ?? 0];
    const marks = (relation?.earlier.marks ?? []).filter(
      ([at, count]) =>
        at <= (relation?.fork.chars ?? 0) && at < chars && count <= shared + SAME_PLACE_TOKENS,
    );
    const answered = {
      index,
      conversation: request.conversation ?? 0,
      parts,
      chars,
      marks: [...marks, [chars, tokens] as const],
      endMs: exchange.endMs,
      model,
      reasoned: written.reasoning > 0,
      answerTokens: (output * written.answer) / (written.answer + written.reasoning || 1),
      overflowed:
        fields.truncated === true || tokens + output > (this.#server.record.ctx ?? Infinity),
    };
    const isOver =
      relation && (miss?.byClient ?? extendsWhole(relation.earlier.parts, relation.fork));
    this.#conversations.add(answered, isOver ? relation.earlier : undefined);
  }
}

/** What the two prompts have in common as the model reads them. */
function sharedTokens(
  { earlier, fork }: Relation,
  request: WatchedRequest,
  miss: Miss | null,
): number {
  const byText = Math.min(tokensOf(request), tokensAt(earlier, fork.chars).tokens);
  const { cachedTokens } = request;
  if (cachedTokens === null) return byText;
  // The server changed this prompt, which its text does not show.
  if (!miss?.byClient && /^(reasoning-dropped|context-cut)$/.test(miss?.cause ?? ""))
    return Math.min(byText, cachedTokens);
  return Math.max(byText, Math.min(cachedTokens, tokensAt(earlier, earlier.chars).tokens));
}

function snippetsOf({ earlier, fork }: Relation, parts: readonly Part[]): Analysed["snippets"] {
  const from = Math.max(0, fork.offset - SNIPPET.before);
  const [was = "", now = ""] = [earlier.parts, parts].map((all) =>
    all[fork.part]?.text.slice(from, fork.offset + SNIPPET.after),
  );
  return { was, now };
}
