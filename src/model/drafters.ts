/** The models that can draft for another. */
import type { Warning } from "../system/events.ts";
import type { Target } from "../system/target/target.ts";
import type { MemoryPlan, Model } from "./model.ts";

export interface DraftModel {
  /** As llama.cpp's `--spec-type` names it. */
  kind: string;
  /** `null` for MTP heads in the model's own file. */
  model: Model | null;
  /** The weights that it reads for one drafted token, over those that the model reads for one. */
  costShare: number;
}

export interface DrafterSearch {
  /** Files that the user named. One that cannot draft for the model is an `InputError`. */
  offered?: readonly string[] | undefined;
  signal?: AbortSignal | undefined;
}

/** The offered ones, then the likeliest to gain first. */
export declare function findDrafters(
  model: Model,
  target: Target,
  search: DrafterSearch,
): Promise<{ drafters: DraftModel[]; warnings: Warning[] }>;

/** What a drafter in a file of its own holds beside the model: weights, cache and compute buffers. */
export declare function drafterBytes(model: Model, drafter: Model, plan: MemoryPlan): number;
