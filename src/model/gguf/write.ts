import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import type { Observed } from "../../system/events.ts";
import { fillWhole, writeAt } from "../../system/store/whole-file.ts";
import { encodeHeader, type Metadata, type TensorShape } from "./encode.ts";

export interface TensorInput extends TensorShape {
  /** The tensor's bytes, in pieces. Without it the tensor is a hole, which reads as zeros. */
  data?: ((sizeBytes: number) => Iterable<Uint8Array> | AsyncIterable<Uint8Array>) | undefined;
}

interface GgufInput {
  metadata: Metadata;
  tensors: readonly TensorInput[];
}

/** Streams a GGUF v3 file to `path`, which appears only once it is whole. */
export async function writeGguf(
  path: string,
  { metadata, tensors }: GgufInput,
  { signal }: Pick<Observed, "signal"> = {},
): Promise<void> {
  const { header, placed, fileBytes } = encodeHeader(metadata, tensors);
  await mkdir(dirname(path), { recursive: true });
  await fillWhole(path, async (file) => {
    await writeAt(file, header, 0);
    for (const { tensor, offset, sizeBytes } of placed) {
      if (!tensor.data) continue;
      let doneBytes = 0;
      for await (const piece of tensor.data(sizeBytes)) {
        signal?.throwIfAborted();
        await writeAt(file, piece, offset + doneBytes);
        doneBytes += piece.length;
      }
      if (doneBytes !== sizeBytes) {
        throw new RangeError(`${tensor.name} needs ${sizeBytes} bytes, and got ${doneBytes}`);
      }
    }
    await file.truncate(fileBytes);
  });
}
