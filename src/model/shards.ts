import { basename } from "node:path";
import { InputError } from "../system/errors.ts";
import type { FileFacts, Target } from "../system/target/target.ts";
import { choiceList, type GgufFile, openFile, statFiles } from "./files.ts";
import { corrupt } from "./gguf/damage.ts";
import { LIMITS } from "./gguf/limits.ts";
import { shardPaths, shardSuffix } from "./shard-names.ts";

const SHARDS_AT_ONCE = 8;

/** Every file of the model that `path` is a part of, in order. */
export async function openShards(
  path: string,
  facts: FileFacts,
  target: Target,
): Promise<GgufFile[]> {
  const given = await openFile(path, facts, target);
  const { number, count } = placeOf(given);
  if (count <= 1) return [given];

  const paths = shardPaths(path, number, count) ?? shardPaths(facts.realPath, number, count);
  if (!paths) {
    throw new InputError(
      "model-shard-renamed",
      `${path} is shard ${number} of ${count}, and its name does not lead to the others.`,
      `Keep all shards in one folder, named alike; this one must end in ${shardSuffix(number, count)}.`,
    );
  }

  const found = await statFiles(paths, target);
  const present = paths.flatMap((path, index) =>
    found[index] ? { path, facts: found[index] } : [],
  );
  if (present.length < count) {
    const missing = paths.filter((_, index) => !found[index]).map((path) => basename(path));
    throw new InputError(
      "model-shard-missing",
      `${path} is one of ${count} shards, and ${missing.length === 1 ? `${missing[0]} is` : `${missing.length} are`} missing.`,
      `Download into the same folder:${choiceList(missing)}`,
    );
  }

  const files: GgufFile[] = [];
  while (files.length < count) {
    const batch = present.slice(files.length, files.length + SHARDS_AT_ONCE);
    const opening = batch.map(async (one) =>
      one.path === path ? given : openFile(one.path, one.facts, target),
    );
    files.push(...(await Promise.all(opening)));
    if (tensorCount(files) > LIMITS.tensors) {
      throw corrupt(path, `its shards hold more than the limit of ${LIMITS.tensors} tensors`);
    }
  }
  checkBelongTogether(files);
  return files;
}

function placeOf({ shard, metadata }: GgufFile): { number: number; count: number } {
  const count = Number(metadata.get("split.count") ?? 1);
  const number = Number(metadata.get("split.no") ?? 0) + 1;
  // llama-gguf-split --merge leaves a count of 0.
  if (count === 0 || count === 1) return { number: 1, count: 1 };
  const whole = Number.isInteger(count) && Number.isInteger(number);
  if (whole && number >= 1 && number <= count && count <= LIMITS.shards) return { number, count };
  throw corrupt(shard.path, `it claims to be shard ${number} of ${count}`);
}

function tensorCount(files: readonly GgufFile[]): number {
  return files.reduce((sum, { tensors }) => sum + tensors.length, 0);
}

function checkBelongTogether(files: readonly GgufFile[]): void {
  const total = tensorCount(files);
  for (const [index, file] of files.entries()) {
    const { number, count } = placeOf(file);
    const claimed = Number(file.metadata.get("split.tensors.count") ?? total);
    if (number === index + 1 && count === files.length && claimed === total) continue;
    const problem =
      claimed === total
        ? `it says that it is shard ${number} of ${count}`
        : `it expects ${claimed} tensors in all, and the shards hold ${total}`;
    throw new InputError(
      "model-shard-mismatch",
      `${file.shard.path} does not match the shards beside it: ${problem}.`,
      "Download all the shards again, from the same revision of the model.",
    );
  }
}
