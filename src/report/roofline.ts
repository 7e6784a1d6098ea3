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
  const limit = `the ${speed(limitTokensPerSecond)} tokens/s that memory bandwidth allows (${sourcesText(roofline.ceilings)})`;
  if (roofline.drafting)
    return `Drafting gets several tokens from one read of the model, so it may pass ${limit}.`;
  const doubt = doubtOf(roofline);
  if (roofline.tokensPerSecond === null) return `Only drafting can pass ${limit}.${doubt}`;
  if (share === null) return `Generation is above ${limit}, so that is no limit here.${doubt}`;
  const reached = `Generation reaches ${speed(roofline.tokensPerSecond)} tokens/s, ${limitShare(share)} of ${limit}.`;
  return reached + doubt + headroomText(roofline, roofline.tokensPerSecond, limitTokensPerSecond);
}

/** With the higher limit behind it where the CPU's cache gives one. */
function headroomText(roofline: Roofline, reached: number, limit: number): string {
  const most = headroom(roofline);
  if (!most) return "";
  const highest = speed(most * reached);
  const cached =
    highest === speed(limit) ? "" : `The CPU's cache may raise that ceiling to ${highest}. `;
  const placed = roofline.ceilings.length > 1 ? " with the layers placed as they are" : "";
  return ` ${cached}So no setting but drafting can make it more than ${times(most)} as fast${placed}.`;
}

function keptText({ cpuCacheBytes, bytesPerToken }: Roofline): string {
  return `The CPU's cache may keep ${formatBytes(Math.min(cpuCacheBytes ?? 0, bytesPerToken))} of the ${formatBytes(bytesPerToken)} that a token reads`;
}

function sourcesText(ceilings: readonly Ceiling[]): string {
  const texts = ceilings.map(
    ({ place, bytesPerSecond, source }) => `${place}: ${formatBandwidth(bytesPerSecond)} ${source}`,
  );
  return [...new Set(texts)].join("; ");
}

function doubtOf(roofline: Roofline): string {
  switch (roofline.caveat) {
    case "partly-cached":
      return roofline.share === null ? ` ${keptText(roofline)}.` : "";
    case "disturbed":
      return " Other programs ran while RAM was timed, so the true limit may be higher.";
    case "exceeded":
      return " Either the bandwidth varies, as on a shared host, or one read of the weights gave several tokens, as with drafting.";
    default:
      return "";
  }
}
