/** Speculative decoding as a setting: who guesses the next tokens, for the model to check in one batch. */
import type { Drafter, Drafting } from "./schema.ts";

export type { Drafter, Drafting };

/** These look the last few tokens up in the text so far. Names are llama.cpp's, and `suffix` is ik_llama.cpp's. */
export const NGRAM_KINDS = [
  "ngram-simple",
  "ngram-mod",
  "ngram-map-k",
  "ngram-map-k4v",
  "ngram-cache",
  "suffix",
] as const;

/** These run weights: a small model, the file's own MTP heads, or a drafter trained for one model. */
export const MODEL_KINDS = [
  "draft-simple",
  "draft-mtp",
  "draft-eagle3",
  "draft-dflash",
  "draft-dspark",
] as const;

/**
 * A file that a user's command gives with no kind, on a build that does not take it for
 * `draft-simple`. It is loaded, and drafts only if the server finds MTP or DFlash in its header.
 */
export const FILE_ALONE = "draft-auto";

export function runsWeights({ kind }: Drafter): boolean {
  return kind.startsWith("draft-");
}

export function fieldsOf(drafter: Drafter): Exclude<keyof Drafter, "kind">[] {
  if (runsWeights(drafter)) return ["file", "length", "least", "confidence", "onCpu"];
  if (drafter.kind === "ngram-cache") return [];
  return /^(ngram-mod|suffix)$/.test(drafter.kind)
    ? ["match", "length", "least"]
    : ["match", "length"];
}

export function mapFiles(drafting: Drafting, change: (file: string) => string): Drafting {
  return drafting.map((one) => (one.file === undefined ? one : { ...one, file: change(one.file) }));
}
