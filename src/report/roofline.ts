/** A roofline in words. */
import { formatBytes } from "../system/units.ts";
import { type Ceiling, headroom, type Roofline } from "../hardware/roofline.ts";
import { speed, times } from "./wording.ts";

export function formatBandwidth(bytesPerSecond: number): string {
  return `${(bytesPerSecond / 1e9).toFixed(bytesPerSecond >= 1e11 ? 0 : 1)} GB/s`;
}

export function limitShare(share: number): string {
  return `${(100 * share).toFixed(share < 0.095 ? 1 : 0)}%`;
}

/** The share of the limit, what that leaves to gain, and any doubt. */
export function rooflineText(roofline: Roofline): string {
  const { bytesPerToken, cpuCacheBytes, limitTokensPerSecond, share, caveat, unknown } = roofline;
  if (caveat === "fits-cache") {
    return `A token reads ${formatBytes(bytesPerToken)}, which fits in the CPU's ${formatBytes(cpuCacheBytes ?? 0)} of cache, so the bandwidth of RAM sets no limit.`;
  }
  if (limitTokensPerSecond === null)
    return `The memory's limit is unknown. ${unknown ?? ""}`.trim();
  const limit = `the ${speed(limitTokensPerSecond)} tokens/s that memory allows (${sourcesText(roofline.ceilings)})`;
  const doubt = doubtOf(roofline);
  if (roofline.tokensPerSecond === null) return `Generation cannot pass ${limit}.${doubt}`;
  if (share === null) return `Generation is above ${limit}, so that is no limit here.${doubt}`;
  const most = headroom(roofline);
  const room = most ? `, so no tuning gives more than ${times(most)}` : "";
  const placed = roofline.ceilings.length > 1 && room ? " with the layers placed as they are" : "";
  return `Generation reaches ${limitShare(share)} of ${limit}${room}${placed}.${doubt}`;
}

function sourcesText(ceilings: readonly Ceiling[]): string {
  const texts = ceilings.map(
    ({ place, bytesPerSecond, source }) => `${place}: ${formatBandwidth(bytesPerSecond)} ${source}`,
  );
  return [...new Set(texts)].join("; ");
}

function doubtOf({ caveat, share, cpuCacheBytes, bytesPerToken }: Roofline): string {
  switch (caveat) {
    case "partly-cached": {
      const kept = `may keep ${formatBytes(cpuCacheBytes ?? 0)} of the ${formatBytes(bytesPerToken)} that a token reads`;
      return share === null
        ? ` The CPU's cache ${kept}.`
        : ` That allows for the CPU's cache, which ${kept}.`;
    }
    case "disturbed":
      return " Other programs ran while RAM was timed, so the true limit may be higher.";
    case "exceeded":
      return " Either the bandwidth varies, as on a shared host, or one read of the weights gave several tokens, as with a draft model.";
    default:
      return "";
  }
}
