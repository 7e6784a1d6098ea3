import type { Summary } from "./summary.ts";

export const DIRECTIONS = ["higher", "lower"] as const;
export type Direction = (typeof DIRECTIONS)[number];

/** Any positive quantity that was sampled, under the name by which two runs are matched. */
export interface Figure extends Summary {
  name: string;
  /** Such as `tokens/s`, `seconds` or `bytes`; `null` for a user's own metric. */
  unit: string | null;
  better: Direction;
  /** How many of the last samples were taken because the ones before showed a loss. */
  remeasured?: number;
}
