/** Speculative decoding as a setting: who guesses the next tokens, for the model to check in one batch. */
import * as v from "valibot";
import { count, positive } from "../system/schema.ts";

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

/** What is missing is the build's default. */
const drafterSchema = v.object({
  kind: v.string(),
  /** The most tokens in one draft, and the fewest that are worth checking. */
  length: v.optional(positive),
  least: v.optional(count),
  /** How many tokens an n-gram kind looks up. */
  match: v.optional(positive),
  /**
   * A path on the target, to be opened through `target.resolve`. An engine's `defaults` give it
   * absolute. Missing for MTP heads in the model's own file, and for a drafter that `-hfd` fetches.
   */
  file: v.optional(v.string()),
  /** A draft ends at a token whose probability is below this. */
  confidence: v.optional(v.number()),
  /** It leaves the GPUs to the model. */
  onCpu: v.optional(v.boolean()),
});
export type Drafter = v.InferOutput<typeof drafterSchema>;

/** Empty is off. An n-gram kind comes first, and a model drafts only where that finds nothing. */
export const draftingSchema = v.array(drafterSchema);
export type Drafting = v.InferOutput<typeof draftingSchema>;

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
