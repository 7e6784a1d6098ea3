/** What settings truly take over text that no search has seen, and the best of them. */
import { sum } from "simple-statistics";
import type { Drafter, Drafting } from "../../src/engines/drafting.ts";
import type { Settings } from "../../src/engines/settings.ts";
import { roundOf } from "../../src/measure/text/prompt.ts";
import type { CacheType } from "../../src/model/model.ts";
import { type Answer, Answers, Costs, Tally } from "./drafts.ts";
import { fit } from "./fit.ts";
import { keepsMargin, trueLayout, type World } from "./memory.ts";
import { logicalCpus } from "./rig.ts";
import type { Simulation } from "./simulation.ts";
import { roofline } from "./speed.ts";
import { Writer } from "./text.ts";
import { CACHE_PREMIUM, type Timed, UBATCHES } from "./truth.ts";

const REQUESTS = 64;
const WORST_KIND = 1.05;
const CACHES: readonly CacheType[] = ["f16", "q8_0"];
const MATCHES = [2, 3, 4, 6, 8, 12, 24];
const LENGTHS = [1, 2, 3, 4, 5, 7, 11, 15];
const NGRAM_LENGTHS = [3, 5, 7, 15, 31, 47, 63];
const CONFIDENCES = [0, 0.3, 0.5, 0.75, 0.9];

type Asked = Answer & { kind: string; history: number };

/** One placement of the model and a drafter. */
interface Placed {
  settings: Settings;
  costs: Costs;
  /** For each kind of text. */
  promptSeconds: number[];
}

/** `each` is the seconds of each kind of text. */
type Leader = Timed & { each: number[] };

export class TextTruth {
  readonly #simulation: Simulation;
  readonly #world: World;
  readonly #requests: Asked[] = [];
  readonly #processes: Answers[] = [];
  readonly #kinds: string[];

  /** The confirmation's prompts, with replies that no seed of a search gets. */
  constructor(simulation: Simulation, requests = REQUESTS) {
    const { texts } = simulation.problem;
    this.#simulation = simulation;
    this.#world = simulation.world;
    const writer = new Writer(-1, texts);
    for (let round = 0; texts && this.#requests.length < requests; round++) {
      const asked = roundOf(texts, round).map(
        ({ kind, messages, history, maxTokens, sampling }): Asked => {
          const prompt = writer.template({ messages });
          const request = {
            prompt,
            maxTokens,
            ignoreEnd: false,
            useCache: true,
            ownSampling: sampling,
          };
          const reply = writer.reply(prompt, request);
          const cached = writer.template({ messages: messages.slice(0, history) }).length - 1;
          const tokens = prompt.concat(reply.tokens);
          return { kind, history: cached, tokens, promptTokens: prompt.length, maxTokens, reply };
        },
      );
      this.#requests.push(...asked);
      this.#processes.push(new Answers(asked));
    }
    this.#kinds = [...new Set(this.#requests.map(({ kind }) => kind))];
  }

  /** The mean of a request. */
  seconds(settings: Settings): number {
    return sum(this.#each(this.#placed(settings), this.#tallies(settings.drafting ?? [])));
  }

  keepsMargin(settings: Settings): boolean {
    const { workload, marginBytes } = this.#simulation.problem;
    return keepsMargin(this.#world, trueLayout(this.#world, settings, workload.ctx), marginBytes);
  }

  /** The fastest of all that may win, and the fastest with no drafter. A q8_0 cache counts if it is 5% faster. */
  best(): { best: Timed; plain: Timed } {
    const models = (this.#world.drafters ?? []).map(
      ({ kind, model }): Drafter => ({ kind, ...(model && { file: model.summary.path }) }),
    );
    const best = new Map<CacheType, Leader>();
    const plain = new Map<CacheType, Leader>();
    for (const model of [null, ...models]) {
      const sites = model?.file ? [model, { ...model, onCpu: true }] : [model];
      const placements = sites.flatMap((site) =>
        CACHES.flatMap((cache) => this.#placements(site, cache)),
      );
      for (const drafting of draftings(model)) {
        const tallies = this.#tallies(drafting);
        for (const placed of placements) {
          const { ctk } = placed.settings;
          const site = placed.settings.drafting?.[0];
          const each = this.#each(placed, tallies);
          if (sum(each) >= (best.get(ctk)?.seconds ?? Infinity)) continue;
          const harms = plain.get(ctk)?.each.some((own, at) => (each[at] ?? 0) > WORST_KIND * own);
          if (drafting.length > 0 && harms) continue;
          const sited = drafting.map((one) =>
            one.kind === site?.kind ? { ...one, ...site } : one,
          );
          const leader = {
            settings: { ...placed.settings, drafting: sited },
            seconds: sum(each),
            each,
          };
          best.set(ctk, leader);
          if (drafting.length === 0) plain.set(ctk, leader);
        }
      }
    }
    const pick = (leaders: Map<CacheType, Leader>): Timed => {
      const [exact, smaller] = CACHES.map((cache) => leaders.get(cache)) as [Leader, Leader];
      return this.#withBestThreads(
        exact.seconds / smaller.seconds >= CACHE_PREMIUM ? smaller : exact,
      );
    };
    return { best: pick(best), plain: pick(plain) };
  }

  /** Each size of buffers and load mode, with as much offloaded as fits beside the drafter. */
  #placements(drafter: Drafter | null, cache: CacheType): Placed[] {
    const { engines, model, workload, marginBytes } = this.#simulation.problem;
    const defaults = engines[0]?.defaults(model) as Settings;
    const drafting = drafter ? [drafter] : [];
    return UBATCHES.filter((ubatch) => ubatch <= defaults.batch).flatMap((ubatch) => {
      const wanted = { ...defaults, ubatch, ctk: cache, ctv: cache, drafting };
      const settings = fit(this.#world, wanted, workload.ctx, marginBytes, true);
      const whole = settings.ngl > model.summary.layers && settings.ncmoe === 0;
      return (whole ? [true] : [true, false]).map((mmap) => this.#placed({ ...settings, mmap }));
    });
  }

  #withBestThreads(timed: Timed): Timed {
    let best = timed;
    for (const name of ["threads", "threadsBatch"] as const) {
      for (let count = 1; count <= logicalCpus(this.#world.rig.cpu); count++) {
        const settings = { ...best.settings, [name]: count };
        const seconds = this.seconds(settings);
        if (seconds < best.seconds) best = { settings, seconds };
      }
    }
    return best;
  }

  #placed(settings: Settings): Placed {
    const layout = trueLayout(this.#world, settings, this.#simulation.problem.workload.ctx);
    const costs = new Costs(this.#world, roofline, settings, layout);
    const promptSeconds = this.#kinds.map((kind) =>
      sum(
        this.#requests.map((one) =>
          one.kind === kind ? costs.prompt(one.promptTokens - one.history, one.history) : 0,
        ),
      ),
    );
    return { settings, costs, promptSeconds };
  }

  /** For each kind of text. */
  #tallies(drafting: Drafting): Tally[] {
    const passes = this.#processes.flatMap((answers) => answers.passes(this.#world, drafting));
    const tallies = this.#kinds.map(() => new Tally());
    for (const [at, { kind, promptTokens }] of this.#requests.entries())
      tallies[this.#kinds.indexOf(kind)]?.add(passes[at] ?? [], promptTokens);
    return tallies;
  }

  /** Each kind's part of the mean request. */
  #each({ costs, promptSeconds }: Placed, tallies: readonly Tally[]): number[] {
    return tallies.map(
      (tally, at) => ((promptSeconds[at] ?? 0) + costs.generation(tally)) / this.#requests.length,
    );
  }
}

/** Every setting of this model drafter, with every n-gram setting and with none. Off comes first. */
function* draftings(model: Drafter | null): Generator<Drafting> {
  const ngrams = MATCHES.flatMap((match) =>
    NGRAM_LENGTHS.flatMap((length): Drafter[] => [
      ...(length >= match ? [{ kind: "ngram-simple", match, length }] : []),
      ...[1, (length + 1) / 2].map((least) => ({ kind: "ngram-mod", match, length, least })),
    ]),
  );
  const models = model
    ? LENGTHS.flatMap((length) =>
        CONFIDENCES.map((confidence) => [{ ...model, length, confidence }]),
      )
    : [[]];
  for (const own of models) {
    yield own;
    for (const ngram of ngrams) yield [ngram, ...own];
  }
}
