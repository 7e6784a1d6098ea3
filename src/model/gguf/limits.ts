/** The limits on a header, and the errors for a file that breaks them or is damaged. */
import { InputError } from "../../system/errors.ts";
import { KIB, MIB } from "../../system/units.ts";
import type { Shard } from "../model.ts";

/** Each is several times what any published model needs, and small enough to refuse at once. */
export const LIMITS = {
  headerBytes: 128 * MIB,
  keys: 8192,
  /** In all shards together. */
  tensors: 65_536,
  nameBytes: KIB,
  arrayItems: 16_777_216,
  dimensions: 4,
  layers: 1024,
  shards: 4096,
} as const;

export function corrupt(path: string, reason: string): InputError {
  return new InputError(
    "model-corrupt",
    `${path} has a damaged GGUF header: ${reason}.`,
    "Download or convert the model again.",
  );
}

/** `neededBytes` is unknown when the cut falls inside the header. */
export function truncated(file: Shard, neededBytes: number | null): InputError {
  const has = file.sizeBytes.toLocaleString("en-US");
  const detail =
    neededBytes === null
      ? `it ends inside its header, after ${has} bytes`
      : `it has ${has} bytes and its tensors need ${neededBytes.toLocaleString("en-US")}`;
  return new InputError(
    "model-truncated",
    `${file.path} is cut short: ${detail}.`,
    "Let the download finish, resume it (curl -L -C - -O URL), or download the file again.",
  );
}
