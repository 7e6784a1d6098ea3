/** What `doctor` concludes. */

export const GAIN_BASES = ["measured", "bound"] as const;

export interface Gain {
  /** A `bound` is the most that the fix can give, and it may give far less. */
  basis: (typeof GAIN_BASES)[number];
  /** Of generation or, for a bound from a command's profile, of all that follows its loading. Above 1 is faster. */
  ratio: number;
  /** The 95% interval of a measured gain. */
  low: number | null;
  high: number | null;
  /** The trial, or what sets the bound. */
  from: string;
}

export interface Finding {
  /** Stable name, such as `scalar-build`. */
  id: string;
  title: string;
  evidence: string;
  /** Sentences, and commands for a POSIX shell on lines that start with two spaces. */
  fix: string;
  /** `null` where nothing was timed or sampled that could tell. */
  gain: Gain | null;
}

/** Something seen that needs no fix. */
export interface Note {
  id: string;
  text: string;
}

/** A check that could not be made. */
export interface Skipped {
  id: string;
  /** Why, and how to allow it. */
  reason: string;
}

export interface Diagnosis {
  /** The most promising first. */
  findings: Finding[];
  notes: Note[];
}
