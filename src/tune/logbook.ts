import type { Warning } from "../core/events.ts";
import type { Failure } from "../engines/engine.ts";
import type { SettingName } from "../engines/settings.ts";
import type { Candidate, Stage, Trial, TuneEvent } from "./problem.ts";

/** Collects the trials and warnings of one search, and tells the listener of each. */
export class Logbook {
  readonly trials: Trial[] = [];
  readonly warnings: Warning[] = [];
  readonly emit: (event: TuneEvent) => void;

  constructor(onEvent: ((event: TuneEvent) => void) | undefined) {
    this.emit = onEvent ?? (() => {});
  }

  begin(stage: Stage, candidate: Candidate, changed: SettingName[]): Trial {
    const { engine, settings } = candidate;
    const unknown = { pp: null, tg: null, ratio: null, chosen: false, failure: null };
    const trial: Trial = {
      stage,
      engine: engine.facts.id,
      settings,
      changed,
      status: "running",
      ...unknown,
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
    const byKind: Partial<Record<Failure["kind"], Trial["status"]>> = {
      "out-of-memory": "out-of-memory",
      timeout: "cut-off",
    };
    this.update(trial, { status: byKind[failure.kind] ?? "failed", ratio: null, failure });
  }

  /** Says each kind of thing once. */
  warn(id: string, message: string): void {
    if (this.warnings.some((warning) => warning.id === id)) return;
    this.warnings.push({ id, message });
    this.emit({ type: "warning", warning: { id, message } });
  }
}
