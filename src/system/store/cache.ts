import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Target } from "../target/target.ts";
import { storePaths } from "./paths.ts";

/** A short, stable name for any JSON value. */
export function fingerprint(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);
}

/** The key of a fact about a target, under which no other machine's is found. */
export function keyOn({ remote }: Target, key: unknown): unknown {
  return remote ? [remote.identity, key] : key;
}

/** The value kept under `key`, or `null` if there is none or it is damaged. */
export async function readCached<T>(topic: string, key: unknown): Promise<T | null> {
  try {
    const text = await readFile(cachePath(topic, key), "utf8");
    const entry = JSON.parse(text) as { check: string; value: T };
    return entry.check === fingerprint(entry.value) ? entry.value : null;
  } catch {
    return null;
  }
}

/** A cache that cannot be written only costs time, so this never fails. */
export async function writeCached(topic: string, key: unknown, value: unknown): Promise<void> {
  const { writePrivateJson } = await import("./whole-file.ts");
  const entry = { check: fingerprint(value), value };
  await writePrivateJson(cachePath(topic, key), entry).catch(() => {});
}

function cachePath(topic: string, key: unknown): string {
  return join(storePaths().cache, topic, `${fingerprint(key)}.json`);
}
