/** What a header says of drafting. Kinds are named as in llama.cpp's `--spec-type`. */
import { Hyperparameters } from "../hyperparameters.ts";
import type { Model } from "../model.ts";

type Contents = Pick<Model, "metadata" | "tensors">;

export const SMALL_MODEL = "draft-simple";
export const MTP = "draft-mtp";

/** Converters may keep the key and drop the tensors. */
export function hasMtpHeads({ metadata, tensors }: Contents): boolean {
  const keys = new Hyperparameters(metadata);
  const last = `blk.${(keys.count("block_count") ?? 0) - 1}.nextn.eh_proj.weight`;
  return Boolean(keys.count("nextn_predict_layers")) && tensors.some(({ name }) => name === last);
}

/** How a file drafts for another. Only a small model can also generate alone. */
export function draftKind(file: Contents): string {
  const { architecture } = new Hyperparameters(file.metadata);
  const has = (start: string): boolean => file.tensors.some(({ name }) => name.startsWith(start));
  if (architecture === "eagle3") return "draft-eagle3";
  if (architecture === "dflash") return has("markov_w1.weight") ? "draft-dspark" : "draft-dflash";
  if (architecture === "gemma4-assistant") return MTP;
  return hasMtpHeads(file) && !has("blk.0.") ? MTP : SMALL_MODEL;
}
