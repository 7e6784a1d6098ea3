import { join } from "node:path";
import * as v from "valibot";
import { writeJsonAtomically } from "../../system/store/files.ts";
import type { Target } from "../../system/target/target.ts";
import { localPath, missingFiles, repositoryFolder } from "./download.ts";

const RECEIPT_NAME = "receipt.json";

/** Lies beside a finished download, so that the same request finds it without the hub. */
const Receipt = v.object({
  label: v.string(),
  /** In upper case; the empty one marks the repository's default. */
  selectors: v.array(v.string()),
  files: v.array(v.object({ path: v.string(), sizeBytes: v.number() })),
});
type Receipt = v.InferOutput<typeof Receipt>;

export interface Downloaded extends Receipt {
  firstShard: string;
}

export function writeReceipt(folder: string, receipt: Receipt): Promise<void> {
  return writeJsonAtomically(join(folder, RECEIPT_NAME), receipt);
}

/** The repository's models that are on this disk and still whole. */
export async function downloadedModels(repository: string, target: Target): Promise<Downloaded[]> {
  const root = repositoryFolder(repository);
  const [names] = await target.list([root]);
  const folders = (names ?? []).map((name) => join(root, name));
  const texts = await target.readTexts(folders.map((folder) => join(folder, RECEIPT_NAME)));
  const models: Downloaded[] = [];
  for (const [index, folder] of folders.entries()) {
    const read = v.safeParse(v.pipe(v.string(), v.parseJson(), Receipt), texts[index]);
    if (!read.success) continue;
    const [first] = read.output.files;
    if (first && (await missingFiles(folder, read.output.files, target)).length === 0) {
      models.push({ ...read.output, firstShard: localPath(folder, first) });
    }
  }
  return models;
}
