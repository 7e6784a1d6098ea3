/** Applies the rules, settles what a trial can, and ranks the rest. */

import { wholePercent } from "../../system/wording.ts";
import { headroom } from "../../hardware/roofline.ts";
import type { Comparison } from "../../measure/stats/comparison.ts";
import type { Evidence } from "./rules/evidence.ts";
import type { DoctorRun, Finding, Gain } from "./kind.ts";
import {
  inEngineWords,
  type Rule,
  type Trial,
  type PossibleFault,
  timeText,
} from "./rules/rule.ts";
import { RULES } from "./rules/all.ts";
import type { Speeds } from "../../measure/driver.ts";
import { times } from "../../report/wording.ts";
import { distinct } from "../../system/distinct.ts";

/** A smaller gain is not worth a change. */
const WORTHWHILE = 1.05;
/** Beyond this share, the error of sampling decides the bound. */
const MOST_SHARE = 0.99;
/** A smaller share would be printed as 0%. */
const NOTABLE = 0.005;

type Diagnosis = Pick<DoctorRun, "findings" | "notes">;
export type TrialResult = Comparison & {
  pairs: number;
  /** Where whole requests were timed, the ratio of each phase's median speed. */
  phases?: Speeds;
};
/** `null` if the trial was not run. */
export type RunTrial = (trial: Trial) => Promise<TrialResult | null>;

/** The first evidence is the subject's. The others are of its other engines. */
export async function diagnose(all: readonly Evidence[], runTrial?: RunTrial): Promise<Diagnosis> {
  const ranked: { finding: Finding; rank: number }[] = [];
  const notes: Diagnosis["notes"] = [];
  for (const evidence of all) {
    const raised = RULES.flatMap((rule) => {
      const found = rule.check(evidence);
      const seen = found && "fix" in found ? inEngineWords(found, evidence) : found;
      return seen ? [{ rule, seen }] : [];
    });
    const faults = raised.filter(({ seen }) => "fix" in seen).map(({ rule }) => rule.id);
    for (const { rule, seen } of raised) {
      if (rule.symptomOf?.some((id) => faults.includes(id))) continue;
      const { id, title } = rule;
      if ("note" in seen) {
        notes.push({ id, text: seen.note });
        continue;
      }
      const { trial } = seen;
      const tried = (trial && evidence.timing && (await runTrial?.(trial))) || null;
      const dismissed = whyNoFault(rule, seen, tried);
      if (dismissed) {
        notes.push({ id, text: `${seen.evidence} ${dismissed}` });
        continue;
      }
      const { gain, rank } = gainOf(rule, seen, tried, evidence);
      const fix = seen.fix.join("\n");
      const unproven = tried && !proven(tried) ? ` ${unprovenText(seen, tried)}` : "";
      ranked.push({ finding: { id, title, evidence: seen.evidence + unproven, fix, gain }, rank });
    }
  }
  const findings = ranked.sort((a, b) => b.rank - a.rank).map(({ finding }) => finding);
  return {
    findings: distinct(findings, ({ evidence }) => evidence),
    notes: distinct(notes, ({ text }) => text),
  };
}

function proven(tried: TrialResult | null): boolean {
  return tried?.verdict === "faster" && tried.ratio >= WORTHWHILE;
}

/** Why a possible fault is none after all, or `null`. */
function whyNoFault(rule: Rule, seen: PossibleFault, tried: TrialResult | null): string | null {
  const proof = seen.proof ?? rule.proof;
  if (proof === "none" || proven(tried)) return null;
  const untried = `Only a trial of ${seen.trial?.label} could show a gain, and none was run.`;
  if (!tried) return proof ? untried : null;
  if (!proof && tried.ratio >= WORTHWHILE) return null;
  return unprovenText(seen, tried);
}

function unprovenText({ trial }: PossibleFault, { ratio, low, high }: TrialResult): string {
  const [middle, from, to] = [ratio, low, high].map((value) => value?.toFixed(2));
  return `A trial of ${trial?.label} gave ${middle}x the speed (95% interval ${from} to ${to}), which does not prove a gain.`;
}

function gainOf(
  rule: Rule,
  { share, trial }: PossibleFault,
  tried: TrialResult | null,
  { roofline }: Evidence,
): { gain: Gain | null; rank: number } {
  if (tried && proven(tried)) {
    const { ratio, low, high, pairs, phases } = tried;
    const whole = phases
      ? `, on whole requests (prompts about ${times(phases.pp)}, generation ${times(phases.tg)})`
      : "";
    const from = `${pairs} interleaved pairs with ${trial?.label}${whole}`;
    return { gain: { basis: "measured", ratio, low, high, from }, rank: ratio };
  }
  const bound = (ratio: number, from: string): Gain => {
    return { basis: "bound", ratio, low: null, high: null, from };
  };
  // A fix that moves the weights moves the limit too, and prompts are not bound by it.
  const moves = ["unused-gpu", "layers-on-cpu"].includes(rule.id) || trial?.wholeRequests;
  const most = roofline && !moves ? headroom(roofline) : null;
  const byMemory = most ? bound(most, "the limit that memory sets") : null;
  if (share === undefined) return { gain: byMemory, rank: rule.rank };
  // The threads that wait may be waiting for this.
  const [own, waiting] = [share.own / (1 - share.loading), share.waiting / (1 - share.loading)];
  const waits = waiting >= NOTABLE ? `, with the ${wholePercent(waiting)} that threads wait` : "";
  const byShare = bound(without(own + waiting), `its ${timeText(share)}${waits}`);
  const gain = byMemory && byMemory.ratio < byShare.ratio ? byMemory : byShare;
  // Halfway, as ratios go, between no gain and all of its own time.
  return { gain, rank: Math.max(rule.rank, Math.sqrt(Math.min(gain.ratio, without(own)))) };
}

/** The gain, were this share of the time to vanish. */
function without(share: number): number {
  return 1 / (1 - Math.min(share, MOST_SHARE));
}
