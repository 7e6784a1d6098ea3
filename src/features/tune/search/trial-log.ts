import type { Warning } from "../../../system/events.ts";
import { wholePercent } from "../../../system/wording.ts";
import type { Failure } from "../../../engines/engine.ts";
import type { Settings } from "../../../engines/settings.ts";
import { changedSettings } from "../../../engines/compare-settings.ts";
import type { Trial } from "../record.ts";
import type { Candidate, TuneEvent } from "./problem.ts";

/** A move this large in one setting's speed is the machine's, not noise. */
const DRIFT_RATIO = 1.25;
const STATUS_OF: Readonly<Partial<Record<Failure["kind"], Trial["status"]>>> = {
  "out-of-memory": "out-of-memory",
  timeout: "cut-off",
};

/** Collects the trials and warnings of one search, and tells the listener of each. */
export class TrialLog {
  readonly trials: Trial[] = [];
  readonly warnings: Warning[] = [];
  readonly emit: (event: TuneEvent) => void;
  /** The budget left some settings untried. */
  incomplete = false;

  constructor(onEvent: ((event: TuneEvent) => void) | undefined) {
    this.emit = onEvent ?? (() => {});
  }

  begin(stage: string, { engine, settings }: Candidate, against: Settings, depth?: number): Trial {
    const trial: Trial = {
      stage,
      engine: engine.facts.id,
      settings,
      changed: changedSettings(against, settings),
      status: "running",
      pp: null,
      tg: null,
      ratio: null,
      against: null,
      chosen: false,
      failure: null,
      ...(depth !== undefined && { depth }),
    };
    this.trials.push(trial);
    this.update(trial, {});
    return trial;
  }

  update(trial: Trial, change: Partial<Trial>): void {
    Object.assign(trial, change);
    this.emit({ type: "trial", index: this.trials.indexOf(trial), trial: { ...trial } });
  }

  fail(trial: Trial, failure: Failure): void {
    this.update(trial, { status: STATUS_OF[failure.kind] ?? "failed", ratio: null, failure });
  }

  /** Marks the trial of these very settings as the one that the search goes on from. */
  choose({ settings }: Candidate): void {
    const trial = this.trials.findLast((one) => one.settings === settings && one.status === "ok");
    if (trial && !trial.chosen) this.update(trial, { chosen: true });
  }

  /** Notes the failure of a setting that has run before and gets another try. */
  noteRetry(stage: string, candidate: Candidate, failure: Failure): void {
    this.fail(this.begin(stage, candidate, candidate.settings), failure);
    this.warn("unsteady-engine", `A setting that had run failed later. ${failure.message}`);
  }

  skipUnfinished(): void {
    for (const trial of this.trials) {
      if (trial.status === "running") this.update(trial, { status: "skipped" });
    }
  }

  cutShort(): void {
    this.incomplete = true;
    this.skipUnfinished();
    this.warn(
      "budget-short",
      "Some settings were not tried, since most of the budget is kept for proving a gain. A faster one may exist.",
    );
  }

  /** Takes one setting's speeds from several rounds. */
  watchDrift(speeds: readonly number[]): void {
    const moved = speeds.length > 1 ? Math.max(...speeds) / Math.min(...speeds) : 1;
    if (moved <= DRIFT_RATIO) return;
    this.warn(
      "drift",
      `One setting's speed moved by ${wholePercent(moved - 1)} between rounds. Heat or another program is changing this machine's speed.`,
    );
  }

  /** Says each kind of thing once. */
  warn(id: string, message: string): void {
    if (this.warnings.some((warning) => warning.id === id)) return;
    this.warnings.push({ id, message });
    this.emit({ type: "warning", warning: { id, message } });
  }
}
