import { KIB, MIB } from "../../system/units.ts";

/** Each is several times what any published model needs, and small enough to refuse at once. */
export const LIMITS = {
  headerBytes: 128 * MIB,
  keys: 8192,
  /** In all shards together. */
  tensors: 65_536,
  nameBytes: KIB,
  arrayItems: 16_777_216,
  dimensions: 4,
  layers: 1024,
  shards: 4096,
} as const;
