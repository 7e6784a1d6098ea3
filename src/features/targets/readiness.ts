/** What `target check` gives. It is not stored. */
import type { Hardware } from "../../hardware/hardware.ts";
import type { FORMAT } from "../../runs/run.ts";

export interface Readiness {
  /** Stable name, such as `perf`. */
  id: string;
  /** What cannot be done there without it. */
  neededFor: string;
  ready: boolean;
  /** What was found, or why it is not ready. */
  detail: string;
  fix: string | null;
}

export interface TargetCheck {
  format: typeof FORMAT;
  kind: "target-check";
  hardware: Hardware;
  roundTripSeconds: number;
  checks: Readiness[];
}
