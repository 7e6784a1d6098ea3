/** What holding one set of figures against another gives. */
import type { Warning } from "../core/events.ts";
import type { Comparison } from "../stats/comparison.ts";
import type { Row } from "../stats/row.ts";

export const TOPICS = ["machine", "model", "build", "settings", "method"] as const;

export interface Difference {
  topic: (typeof TOPICS)[number];
  name: string;
  base: string;
  other: string;
}

/** One figure of the machine's reference measurement, now against then. */
export interface Drift extends Omit<Comparison, "verdict"> {
  name: string;
  moved: boolean;
}

export interface Gate {
  /** The loss that is tolerated, as a share. */
  threshold: number;
  strict: boolean;
  passed: boolean;
}

export interface Judgement {
  rows: Row[];
  differences: Difference[];
  /** Empty unless both sides hold a reference measurement of one machine. */
  drift: Drift[];
  /** `null` if none was asked for. */
  gate: Gate | null;
  warnings: Warning[];
}

/** A run that takes part in a comparison. */
export interface Side {
  /** As the user named it: a baseline, an id or a file. */
  name: string;
  id: string;
  createdAt: string | null;
}
