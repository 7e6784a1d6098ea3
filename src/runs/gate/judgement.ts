/** What holding one set of figures against another gives. */
import type { Warning } from "../../system/events.ts";
import type { Drift } from "../../measure/stats/drift.ts";
import type { Row } from "../../measure/stats/row.ts";

export const TOPICS = ["machine", "model", "build", "settings", "method"] as const;

export interface Difference {
  topic: (typeof TOPICS)[number];
  name: string;
  base: string;
  other: string;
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

/** What `compare` gives. It is not stored. */
export interface RunComparison extends Judgement {
  format: 1;
  kind: "compare";
  base: Side;
  other: Side;
}
