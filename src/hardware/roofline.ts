/** The most tokens a second that memory allows, since each token reads all its weights once. */
import type { InferOutput } from "valibot";
import type { Bandwidth } from "./bandwidth.ts";
import type { rooflineSchema } from "./schema.ts";

export type Roofline = InferOutput<typeof rooflineSchema>;
/** One memory that each token reads from. */
export type Ceiling = Roofline["ceilings"][number];

const NOTABLE_CACHE_SHARE = 0.1;

/** For work that is all on the CPU. */
export function cpuRoofline(
  bytesPerToken: number,
  bandwidth: Bandwidth,
  tokensPerSecond: number | null,
): Roofline {
  return rooflineOf([ramCeiling(bytesPerToken, bandwidth)], bandwidth, tokensPerSecond);
}

export function ramCeiling(bytesPerToken: number, { bytesPerSecond }: Bandwidth): Ceiling {
  return { place: "RAM", bytesPerToken, bytesPerSecond, source: "measured" };
}

/** `ram` is the measurement behind the ceiling of RAM, if there is one. */
export function rooflineOf(
  ceilings: Ceiling[],
  ram: Bandwidth | null,
  tokensPerSecond: number | null,
): Roofline {
  const bytesPerToken = ceilings.reduce((sum, one) => sum + one.bytesPerToken, 0);
  const cacheBytes = ram?.cacheBytes ?? null;
  // Only what the CPU reads can stay in its caches.
  const ramBytes = ceilings.find(({ source }) => source === "measured")?.bytesPerToken ?? 0;
  const cachedShare = Math.min(ramBytes, cacheBytes ?? 0) / bytesPerToken;
  if (cachedShare >= 1) return inCache(bytesPerToken, cacheBytes, tokensPerSecond);
  const limit = 1 / secondsOf(ceilings);
  const exceeded = (tokensPerSecond ?? 0) > limit;
  let caveat: Roofline["caveat"] = exceeded ? "exceeded" : null;
  // The caches explain no more than the time that it takes to fill them.
  const beyondCache = (tokensPerSecond ?? 0) * (1 - cachedShare) > limit;
  if (cachedShare >= NOTABLE_CACHE_SHARE && !beyondCache) caveat = "partly-cached";
  if (ram?.disturbed) caveat = "disturbed";
  return {
    ...withoutLimit(bytesPerToken, tokensPerSecond, null),
    ceilings,
    cpuCacheBytes: cacheBytes,
    limitTokensPerSecond: limit,
    share: tokensPerSecond === null || exceeded ? null : tokensPerSecond / limit,
    caveat,
  };
}

/** The most that any tuning could multiply the speed by, even if the caches keep all that they can. */
export function headroom({ share, caveat, cpuCacheBytes, ceilings }: Roofline): number | null {
  if (!share || caveat === "disturbed") return null;
  const ram = ceilings.find(({ source }) => source === "measured");
  const keptSeconds = ram
    ? Math.min(ram.bytesPerToken, cpuCacheBytes ?? 0) / ram.bytesPerSecond
    : 0;
  const most = 1 / (share * (1 - keptSeconds / secondsOf(ceilings)));
  return Number.isFinite(most) ? most : null;
}

function secondsOf(ceilings: readonly Ceiling[]): number {
  return ceilings.reduce((sum, one) => sum + one.bytesPerToken / one.bytesPerSecond, 0);
}

export function inCache(
  bytesPerToken: number,
  cpuCacheBytes: number | null,
  tokensPerSecond: number | null,
): Roofline {
  const unlimited = withoutLimit(bytesPerToken, tokensPerSecond, null);
  return { ...unlimited, cpuCacheBytes, caveat: "fits-cache" };
}

export function withoutLimit(
  bytesPerToken: number,
  tokensPerSecond: number | null,
  unknown: string | null,
): Roofline {
  return {
    bytesPerToken,
    ceilings: [],
    cpuCacheBytes: null,
    limitTokensPerSecond: null,
    tokensPerSecond,
    share: null,
    caveat: null,
    unknown,
  };
}
