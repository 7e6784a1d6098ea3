import { readCached, writeCached } from "../../system/store/cache.ts";
import { readRun } from "../../runs/read.ts";
import type { UnfinishedTune } from "./record.ts";
import { runPath } from "../../runs/save.ts";
import { tuneKind } from "./kind.ts";

/** Notes which run is at work on the problem that `key` describes. */
export function markResumable(key: unknown, id: string): Promise<void> {
  return writeCached("searches", key, id);
}

/** The tune of the same problem that was cut off. A failed one would only replay its failure. */
export async function findResumable(key: unknown): Promise<UnfinishedTune | null> {
  const id = await readCached<string>("searches", key);
  const run = id === null ? null : await readRun(runPath(id), [tuneKind]).catch(() => null);
  return run?.status === "running" || run?.status === "interrupted" ? run : null;
}
