/** What makes a sampled mix doubtful, or impossible. */
import { InputError } from "../../../system/errors.ts";
import type { Warning } from "../../../system/events.ts";
import { percent } from "../../../system/wording.ts";
import type { Fault } from "./hot-code.ts";
import type { Coverage } from "./mix.ts";

/** Leaving out a changed file with more of the work than this would give a mix of something else. */
const TOLERATED: Readonly<Record<Fault, number>> = { changed: 0.05, missing: 0.5 };
const WORDS: Readonly<Record<Fault, string>> = {
  changed: "has changed since the profile was recorded",
  missing: "is not on this machine, or cannot be read",
};
/** Below this a share is uncertain by over 7 points. */
const FEW_SAMPLES = 200;
const MUCH_UNREAD = 0.2;

/** Throws if too much of the work was in such files. */
export function faultWarnings(
  faults: readonly { name: string; fault: Fault; share: number }[],
): Warning[] {
  return (["changed", "missing"] as const).flatMap((fault) => {
    const own = faults.filter((one) => one.fault === fault).sort((a, b) => b.share - a.share);
    const share = own.reduce((sum, one) => sum + one.share, 0);
    if (!own[0]) return [];
    const more = own.length > 1 ? `, like ${own.length - 1} more` : "";
    const message = `${own[0].name} ${WORDS[fault]}${more}, so ${percent(share)} of the work cannot be traced to instructions.`;
    if (share <= TOLERATED[fault]) return { id: `binary-${fault}`, message };
    const fix = "Record the profile again, or put back the build that it was recorded from.";
    throw new InputError(`binary-${fault}`, message, fix);
  });
}

export function coverageWarnings({ samples, covered, unread }: Coverage): Warning[] {
  const warnings: Warning[] = [];
  if (samples < FEW_SAMPLES) {
    const message = `The mix rests on only ${samples} of the samples, so its shares are rough. Record a longer run, or raise --freq.`;
    warnings.push({ id: "few-samples", message });
  }
  const lost = unread / (covered + unread);
  if (lost > MUCH_UNREAD) {
    const message = `${percent(lost)} of the work is not in the mix: it ran in the kernel, in generated code, or in files that were not read.`;
    warnings.push({ id: "much-unread", message });
  }
  return warnings;
}
