import type { Settings } from "../../../engines/settings.ts";
import { CACHE_TYPES } from "../../../model/model.ts";

/** Whether the output may be worse than with `accepted`: either half of the cache is smaller. */
export function shrinksCache(accepted: Settings, settings: Settings): boolean {
  return (["ctk", "ctv"] as const).some(
    (half) => CACHE_TYPES.indexOf(settings[half]) > CACHE_TYPES.indexOf(accepted[half]),
  );
}
