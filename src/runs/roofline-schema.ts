/** The stored form of a roofline, for every kind of run that has one. */
import * as v from "valibot";
import type { Bandwidth } from "../hardware/bandwidth.ts";
import { CAVEATS, CEILING_SOURCES, type Roofline } from "../hardware/roofline.ts";
import type { Schema } from "../system/schema.ts";

const amount = v.pipe(v.number(), v.minValue(0));

export const bandwidth = v.object({
  bytesPerSecond: amount,
  typicalBytesPerSecond: amount,
  threads: amount,
  cacheBytes: v.nullable(amount),
  disturbed: v.boolean(),
  measuredAt: v.string(),
}) satisfies Schema<Bandwidth>;

export const roofline = v.object({
  bytesPerToken: amount,
  ceilings: v.array(
    v.object({
      place: v.string(),
      bytesPerToken: amount,
      bytesPerSecond: amount,
      source: v.picklist(CEILING_SOURCES),
    }),
  ),
  cpuCacheBytes: v.nullable(amount),
  limitTokensPerSecond: v.nullable(amount),
  tokensPerSecond: v.nullable(amount),
  share: v.nullable(amount),
  caveat: v.nullable(v.picklist(CAVEATS)),
  unknown: v.nullable(v.string()),
}) satisfies Schema<Roofline>;
