export const FAULT_KINDS = ["compile-error", "wrong", "crash", "endless-loop"] as const;

/** Why a variant gets no speed. */
export interface Fault {
  kind: (typeof FAULT_KINDS)[number];
  /** The compiler's own words, or a sentence. */
  message: string;
}

/** A variant that this machine or its tools cannot give. */
export interface LeftOut {
  name: string;
  reason: string;
}
