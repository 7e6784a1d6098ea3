/** Lies beside a finished download, so that the same request finds it without the hub. */
import { dirname, join } from "node:path";
import * as v from "valibot";
import { count } from "../../system/schema.ts";
import type { Target } from "../../system/target/target.ts";

export const RECEIPT_NAME = "receipt.json";

const listedDrafterSchema = v.object({
  kind: v.string(),
  label: v.string(),
  sizeBytes: count,
});

const receiptSchema = v.object({
  label: v.string(),
  /** In upper case; the empty one marks the repository's default. */
  selectors: v.array(v.string()),
  files: v.array(v.object({ path: v.string(), sizeBytes: count })),
  /** Those that the repository had then, smallest first. */
  drafters: v.optional(v.array(listedDrafterSchema), []),
});
export type Receipt = v.InferOutput<typeof receiptSchema>;

/** `null` where a folder has none that can be read. */
export async function readReceipts(
  folders: readonly string[],
  target: Target,
): Promise<(Receipt | null)[]> {
  const texts = await target.readTexts(folders.map((folder) => join(folder, RECEIPT_NAME)));
  return texts.map((text) => {
    const read = v.safeParse(v.pipe(v.string(), v.parseJson(), receiptSchema), text);
    return read.success ? read.output : null;
  });
}

/** The drafters in the repository that this file came from. The hub is not asked. */
export async function listedDrafters(path: string, target: Target): Promise<Receipt["drafters"]> {
  return (await readReceipts([dirname(path)], target))[0]?.drafters ?? [];
}
