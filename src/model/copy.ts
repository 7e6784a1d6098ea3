import { basename, join } from "node:path";
import type { Observed } from "../system/events.ts";
import { sendFile } from "../system/store/send.ts";
import { storePaths } from "../system/store/paths.ts";
import { localTarget } from "../system/target/local.ts";
import type { Target } from "../system/target/target.ts";
import { checksum } from "./checksum.ts";
import type { Model } from "./model.ts";

/** Keeps a model of this machine on the target, by its hash. Gives the path of its first file. */
export async function copyModel(model: Model, target: Target, observed: Observed): Promise<string> {
  const { sha256 } = await checksum(model, localTarget, observed);
  const folder = join(storePaths(target).models, "copied", sha256.slice(0, 16));
  const there = (path: string): string => join(folder, basename(path));
  for (const { path } of model.shards) await sendFile(path, target, there(path), observed);
  return there(model.shards[0]?.path ?? "");
}
