import { createHash } from "node:crypto";
import { basename } from "node:path";
import type { InferOutput } from "valibot";
import type { Observed } from "../system/events.ts";
import { keyOn, readCached, writeCached } from "../system/store/cache.ts";
import type { Target } from "../system/target/target.ts";
import type { Model, Shard } from "./model.ts";
import type { checksumSchema } from "./schema.ts";

export type Checksum = InferOutput<typeof checksumSchema>;

/** Reads the whole model, which disturbs the page cache, so never call it before a measurement. */
export async function checksum(
  { shards }: Pick<Model, "shards">,
  target: Target,
  observed: Observed,
): Promise<Checksum> {
  const shardSha256: string[] = [];
  for (const shard of shards) shardSha256.push(await hashOnce(shard, target, observed));
  const [only, ...others] = shardSha256;
  const sha256 =
    only && others.length === 0
      ? only
      : createHash("sha256").update(shardSha256.join("")).digest("hex");
  return { sha256, shardSha256 };
}

async function hashOnce(
  shard: Shard,
  target: Target,
  { signal, onEvent }: Observed,
): Promise<string> {
  const known = await readCached<string>("hashes", keyOn(target, shard));
  if (known) return known;
  const label = `Hashing ${basename(shard.path)}`;
  const report = (doneBytes: number): void =>
    onEvent?.({ type: "transfer", label, doneBytes, totalBytes: shard.sizeBytes });
  const digest = await target.hash(shard.path, report, signal);
  await writeCached("hashes", keyOn(target, shard), digest);
  return digest;
}
