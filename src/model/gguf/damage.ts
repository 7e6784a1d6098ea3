import { InputError } from "../../system/errors.ts";
import type { Shard } from "../model.ts";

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
