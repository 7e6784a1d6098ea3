import { join } from "node:path";
import type { Target } from "../../system/target/target.ts";
import { jsonObject } from "../../system/text-file.ts";
import type { Origin } from "../open.ts";

export interface StoredModel {
  path: string;
  origin: Origin;
}

/** What another program's store of models has under a name. */
export interface StoreAnswer {
  found: StoredModel | null;
  /** Names that the user may have meant. */
  near: string[];
}

export interface StoreEntry {
  root: string;
  /** The path below the root. */
  parts: string[];
}

/** Everything one level below `entries`, in one round trip. Files have nothing below them. */
export async function childrenOf(
  entries: readonly StoreEntry[],
  target: Target,
): Promise<StoreEntry[]> {
  if (entries.length === 0) return [];
  const listings = await target.list(entries.map(pathOf));
  return entries.flatMap(({ root, parts }, index) =>
    (listings[index] ?? [])
      .filter((name) => !name.startsWith("."))
      .map((name) => ({ root, parts: [...parts, name] })),
  );
}

export function pathOf({ root, parts }: StoreEntry): string {
  return join(root, ...parts);
}

/** The top level of another program's JSON file; empty if it is missing or damaged. */
export function jsonFields(text: string | null | undefined): Record<string, unknown> {
  return jsonObject(text ?? "") ?? {};
}

/** The names that contain the model part of `spec`, without its owner, tag or quant. */
export function namesNear(spec: string, names: readonly string[]): string[] {
  const core = spec.toLowerCase().split("/").at(-1)?.split(/[:@]/)[0];
  return core ? [...new Set(names)].filter((name) => name.toLowerCase().includes(core)) : [];
}
