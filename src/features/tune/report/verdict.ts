/** The sentences that say what a tune found, and how far it is proven. */
import { isDeepStrictEqual } from "node:util";
import { counted } from "../../../system/wording.ts";
import { EDITED_BASELINE } from "../../../engines/command/changes.ts";
import { parseCommand } from "../../../engines/command/command.ts";
import { SERVING } from "../../../engines/command/flags.ts";
import { hasLimits } from "../../../measure/load/served.ts";
import type { Trial, TuneAlternative, TuneRun } from "../record.ts";
import { engineLabel, hostLibrary, ratioInterval, times } from "../../../report/wording.ts";
import { familyOf } from "../../../engines/all.ts";

/** A lead smaller than this is not worth a line. */
export const LEAST_NOTABLE_RATIO = 1.02;

export function baselineWon({ winner, baseline }: TuneRun): boolean {
  return isDeepStrictEqual(winner, baseline);
}

/** How to name a baseline that is the user's own set-up of another engine. */
export function ownSetup({ engines: [first] }: Pick<TuneRun, "engines">): string | undefined {
  return first && familyOf(first.id).other?.baseline;
}

export function baselineName({ command, baseline, engines, goal, warnings }: TuneRun): string {
  if (command)
    return warnings.some(({ id }) => id === EDITED_BASELINE)
      ? "your command as edited"
      : "your command";
  const library = hostLibrary(engines.find(({ id }) => id === baseline?.engine));
  const own = ownSetup({ engines }) ?? (library ? `${library}'s defaults` : "the defaults");
  return own + (Object.keys(goal.pins).length > 0 ? " with your pins" : "");
}

/** Whether `gain` is that of a rival, and not the baseline's against itself. */
export function isRivalled({ gain }: TuneRun): boolean {
  return gain !== null && !(gain.ratio === 1 && gain.low === gain.high);
}

/** What led the probes when the budget ended before it could be confirmed. */
export function bestSoFar(run: TuneRun): TuneAlternative | undefined {
  if (!baselineWon(run) || run.gain?.low !== null) return undefined;
  return run.alternatives.findLast(({ reason }) => reason === "unproven");
}

/** Leads into the winner's command. */
export function headline(run: TuneRun): string {
  const { gain, winner, command } = run;
  const name = baselineName(run);
  const singular = command ?? ownSetup(run);
  if (!run.baseline)
    return `${sentence(name)} ${singular ? "does" : "do"} not hold at a context of ${run.workload.ctx}. This does:`;
  const evidence =
    gain && `${ratioInterval(gain)}, ${counted(winner.pp.samples.length, "paired run")}`;
  if (gain && !baselineWon(run) && gain.verdict !== "faster")
    return `This answers every request within the limits, unlike ${name}. Its goodput is ${times(gain.ratio)} that (${evidence}):`;
  const load = run.workload.text?.load;
  if (gain && !baselineWon(run) && load && hasLimits(load))
    return `${times(gain.ratio)} the goodput of ${name} (${evidence}):`;
  if (gain && !baselineWon(run)) return `${times(gain.ratio)} as fast as ${name} (${evidence}):`;

  const keep = command
    ? "Keep your command:"
    : singular
      ? `Keep it${run.handover?.some(({ text }) => text) ? ":" : "."}`
      : "Keep the defaults:";
  if (gain?.low === null)
    return `The budget ended before any setting was proven faster than ${name}. ${keep}`;
  if (run.alternatives.some(({ slowerOn }) => slowerOn))
    return `No setting is faster than ${name} on every kind of text. ${keep}`;
  const unbeaten = `${sentence(name)} ${singular ? "is" : "are"} as fast as anything tried.`;
  if (!gain || !isRivalled(run)) return `${unbeaten} ${keep}`;
  const lead =
    gain.verdict === "inconclusive" ? `No setting is proven faster than ${name}.` : unbeaten;
  return `${lead} The best other setting ran at ${times(gain.ratio)} that speed (${evidence}). ${keep}`;
}

export function verification(run: TuneRun): string {
  const { verified, winner, workload, command } = run;
  if (verified !== "no") {
    const slot =
      command &&
      command.slotCtx < workload.ctx &&
      `the ${command.slotCtx} tokens that one request can use`;
    const filled = verified === "full" ? `, and filled ${slot || "it"}` : "";
    const untried = (command ? parseCommand(command.argv).options : [])
      .map(({ spelling }) => spelling)
      .filter((spelling) => SERVING.test(spelling));
    const peak = run.peak
      ? `, with ${counted(run.peak.users, "request")} of ${run.peak.length} tokens at once`
      : "";
    const without = untried.length > 0 ? ` The trials left out ${untried.join(", ")}.` : "";
    const { other } = familyOf(winner.engine);
    const context = other?.growsCache && !filled ? "" : ` at a context of ${workload.ctx}`;
    const how = run.handover?.some(({ text }) => text)
      ? "with the settings above"
      : "as you have it set up";
    const what = run.handover
      ? `loaded and ran the model ${how}${context && ","}`
      : "ran this command";
    const ran = other
      ? `${engineLabel(winner.engine, run.engines)} ${what}${context}`
      : `llama-server ran this command at a context of ${winner.settings.totalCtx ?? workload.ctx}`;
    return `Verified: ${ran}${filled}${peak}.${without}`;
  }
  return `Unverified: ${winner.measuredBy} did the measuring, since a build has no llama-server beside it.`;
}

function sentence(text: string): string {
  return text.startsWith("node-") ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

export function trialCount(trials: readonly Trial[]): string {
  return counted(trials.filter(({ status }) => status !== "skipped").length, "trial");
}
