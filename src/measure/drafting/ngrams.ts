/**
 * What llama.cpp's n-gram drafters would have guessed, which depends on the text alone. The rules
 * are those of v0.4.0, and `bench/drafting-forecast.ts` holds them against the server's own counts.
 */
import type { Drafter } from "../../engines/drafting.ts";

export interface Transcript {
  /** The prompt, then the reply. */
  tokens: readonly number[];
  promptTokens: number;
  maxTokens: number;
}

/** One pass of the model, which checks a draft and adds a token of its own. */
export interface Step {
  drafted: number;
  accepted: number;
}

export type NgramDrafter = Drafter & Required<Pick<Drafter, "match" | "length">>;

/** A transcript with a number for the n-gram that starts at each position. */
interface Numbered extends Transcript {
  ngrams: number[];
}

/** Follows one request. `draft` is given the position of the newest token. */
interface Guesser {
  draft(at: number): readonly number[];
  checked?(drafted: number, accepted: number): void;
}

/** `ngram-mod` learns from the reply in pieces, and forgets all after a run of poor drafts. */
const MOD = { pieceTokens: 32, poorShare: 0.25, poorDrafts: 5 } as const;

const GUESSERS = { "ngram-simple": simple, "ngram-mod": mod };
export const FORECAST_KINDS: readonly string[] = Object.keys(GUESSERS);

/** Replays requests that one process answered in this order. */
export class NgramReplay {
  readonly #transcripts: readonly Transcript[];
  readonly #numbered = new Map<number, Numbered[]>();

  constructor(transcripts: readonly Transcript[]) {
    this.#transcripts = transcripts;
  }

  /** The steps of each reply. */
  steps(drafter: NgramDrafter): Step[][] {
    const follow = GUESSERS[drafter.kind as keyof typeof GUESSERS](drafter);
    return this.#number(drafter.match).map((text) => replay(text, follow(text)));
  }

  #number(size: number): Numbered[] {
    const known = this.#numbered.get(size);
    if (known) return known;
    const numbers = new Map<string, number>();
    const numbered = this.#transcripts.map((text) => {
      const ngrams = text.tokens.slice(size - 1).map((_, start) => {
        const key = text.tokens.slice(start, start + size).join();
        if (!numbers.has(key)) numbers.set(key, numbers.size);
        return numbers.get(key) as number;
      });
      return { ...text, ngrams };
    });
    this.#numbered.set(size, numbered);
    return numbered;
  }
}

function replay({ tokens, promptTokens, maxTokens }: Transcript, guesser: Guesser): Step[] {
  const steps: Step[] = [];
  for (let at = promptTokens; at < tokens.length - 1; ) {
    // A draft leaves room under the limit for the model's own token.
    const room = promptTokens + maxTokens - at - 2;
    const guessed = room > 0 ? guesser.draft(at) : [];
    const drafted = Math.max(0, Math.min(guessed.length, room));
    let accepted = 0;
    while (accepted < drafted && guessed[accepted] === tokens[at + 1 + accepted]) accepted++;
    if (drafted > 0) guesser.checked?.(guessed.length, accepted);
    steps.push({ drafted, accepted });
    at += accepted + 1;
  }
  return steps;
}

/** Copies what followed the latest earlier occurrence, if that is at least as long as the match. */
function simple({ match, length }: NgramDrafter): (text: Numbered) => Guesser {
  return ({ tokens, ngrams }) => {
    const latest = new Map<number | undefined, number>();
    let next = 1;
    return {
      draft(at) {
        for (; next < at - match; next++) latest.set(ngrams[next], next);
        const found = latest.get(ngrams[at - match + 1]);
        if (found === undefined || at <= match + length + 1) return [];
        const copy = tokens.slice(found + match, Math.min(at, found + match + length));
        return copy.length < match ? [] : copy;
      },
    };
  };
}

/** Chains each n-gram's latest successor, from one table that all requests share. */
function mod({ match, length, least = 0 }: NgramDrafter): (text: Numbered) => Guesser {
  const table = new Map<number | undefined, { token: number; ngram: number | undefined }>();
  let poor = 0;
  return ({ tokens, ngrams, promptTokens }) => {
    let learnt = 0;
    const learn = (end: number): void => {
      for (; learnt < end - match; learnt++) {
        table.set(ngrams[learnt], {
          token: tokens[learnt + match] as number,
          ngram: ngrams[learnt + 1],
        });
      }
    };
    learn(promptTokens);
    return {
      draft(at) {
        if (learnt + MOD.pieceTokens < at) learn(at);
        const chain: number[] = [];
        let entry = table.get(ngrams[at - match + 1]);
        for (; entry && chain.length < length; entry = table.get(entry.ngram))
          chain.push(entry.token);
        return chain.length < Math.min(least, length) ? [] : chain;
      },
      checked(drafted, accepted) {
        poor = accepted / drafted < MOD.poorShare ? poor + 1 : 0;
        if (poor < MOD.poorDrafts) return;
        table.clear();
        [poor, learnt] = [0, 0];
      },
    };
  };
}
