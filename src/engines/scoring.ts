/** The capability behind `Engine.scorer`: how far a model's next-token probabilities are from a reference's. */
import type { Model } from "../model/model.ts";
import { InputError } from "../system/errors.ts";
import type { Target } from "../system/target/target.ts";
import { countedMany, grouped } from "../system/wording.ts";
import type { Failed, Launch, Limits } from "./engine.ts";

/** One model's pass over the start of a text, in chunks of `launch.ctx` tokens. */
export interface ScoringPass {
  model: Model;
  launch: Launch;
  text: string;
  /** The most. A short text gives fewer. */
  chunks: number;
  /** Of the reference's data. */
  path: string;
  limits: Limits;
  chunkTimeoutMs: number;
  /** At the start, and after each chunk. */
  onChunk: (done: number) => void;
}

export interface Scores {
  /** The KL divergence in nats: over all scored tokens, and over those of each chunk. */
  mean: number;
  chunkMeans: number[];
  percentile99: number;
  agreement: number;
  tokens: number;
  /** The length of a chunk. */
  depth: number;
}

export interface Scorer {
  instrument: string;
  /** It sees only the likeliest tokens, and pools the rest. */
  lowerBound: boolean;
  /** The machine that holds the reference's data. */
  home: Target;
  /** For each chunk of this length: the reference's data on disk, and RAM beside the model's. */
  needs(vocabulary: number, depth: number): { diskBytes: number; ramBytes: number };
  /** Writes the reference's data. */
  record(pass: ScoringPass): Promise<Failed | null>;
  /** Whether that file is there, and complete. */
  isWhole(path: string): Promise<boolean>;
  compare(pass: ScoringPass): Promise<Scores | Failed>;
}

export function tooLittleText(tokens: number, needed: number): InputError {
  return new InputError(
    "too-little-text",
    `The text has ${countedMany(tokens, "token")}, and measuring a loss needs ${grouped(needed)}.`,
    "Give a longer text. About 40 kB gives a narrow interval.",
  );
}
