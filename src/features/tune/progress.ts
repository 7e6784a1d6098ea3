import type { TuneProgress } from "./options.ts";
import { formatDuration } from "../../system/units.ts";
import { clip, type Style, WIDTH, wrap } from "../../report/layout.ts";
import { brokenLines } from "../../report/document/lines.ts";
import { padEnd } from "../../report/width.ts";
import { outcomeOf, trialLabel } from "./report/trial-sections.ts";
import { engineLabel, modelLabel, speed, warningLines } from "../../report/wording.ts";
import type { Trial, TuneHeader } from "./record.ts";
import type { Warning } from "../../system/events.ts";
import { type Io, isTerminal, type Output } from "../../terminal/io.ts";
import { Progress } from "../../terminal/progress.ts";

type Context = Pick<TuneHeader, "engines" | "command"> & Partial<TuneHeader>;

/** The columns have fixed widths, so that rows can be printed one by one. */
const SETTING_WIDTH = 34;
/** More would push the rows off a small terminal. */
const SHOWN_WARNINGS = 3;

/**
 * The live table. A row may change until its stage ends, so it is redrawn until then and printed
 * for good after. A log gets each row once, at that point.
 */
export class TrialTable extends Progress {
  readonly #trials: Trial[] = [];
  #run: Context = { engines: [], command: null };
  #printed = 0;
  #endMs: number | null = null;
  #ticker: NodeJS.Timeout | null = null;
  /** Those that the answer is to print on this same terminal, and so are shown only until then. */
  readonly #held: Warning[] | null;

  constructor(io: Io, answerTo: Output = io.stdout) {
    super(io);
    this.#held = this.screen.live && isTerminal(answerTo, io) ? [] : null;
  }

  override async during<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await super.during(work);
    } catch (error) {
      this.screen.print(warningLines(this.#held ?? [], this.style));
      throw error;
    }
  }

  follow(event: TuneProgress): void {
    switch (event.type) {
      case "start": {
        const { engines, model, id } = event.run;
        this.#run = event.run;
        const builds = engines.map((facts) => engineLabel(facts.id, engines)).join(" and ");
        const resumed = event.resumed ? ` Resuming run ${id}; --fresh starts again.` : "";
        this.screen.print(wrap(`Tuning ${modelLabel(model)} on ${builds}.${resumed}`));
        this.status = "Loading the model";
        if (this.screen.live) this.#ticker = setInterval(() => this.redraw(), 1000);
        break;
      }
      case "warning":
        if (this.#held) this.#held.push(event.warning);
        else this.screen.print(warningLines([event.warning], this.style));
        break;
      case "trial":
        this.#update(event.index, event.trial);
        break;
      case "pair":
        this.#settle(this.#trials.length);
        if (event.done === event.planned) return;
        return this.#announce(
          `Confirming in fresh processes: round ${event.done + 1} of ${event.planned}`,
        );
      case "time-left":
        this.#endMs = performance.now() + event.seconds * 1000;
        break;
      default:
        // Hashing comes after the time that was forecast.
        if (event.type === "transfer") this.#endMs = null;
        return this.report(event);
    }
    this.redraw();
  }

  override close(): void {
    if (this.#ticker) clearInterval(this.#ticker);
    super.close();
    this.#settle(this.#trials.length);
    if (this.#trials.length > 0) this.screen.print([""]);
  }

  protected override redraw(): void {
    if (!this.screen.live) return;
    const status = wrap(this.status + this.#timeLeft()).map(this.style.dim);
    const warnings = warningLines(this.#held?.slice(-SHOWN_WARNINGS) ?? [], this.style);
    this.screen.show([...this.#rows(this.#trials.length), ...warnings, ...status]);
  }

  #update(index: number, trial: Trial): void {
    const last = this.#trials.at(-1);
    if (index === this.#trials.length && last && last.stage !== trial.stage) {
      const running = this.#trials.findIndex(({ status }) => status === "running");
      this.#settle(running < 0 ? index : running);
      const anew = !this.screen.live && running < 0 && this.#endMs !== null;
      if (anew) this.#announce("Searching");
    }
    this.#trials[index] = trial;
    this.status = "Searching";
  }

  #announce(message: string): void {
    this.say(this.screen.live ? message : message + this.#timeLeft());
  }

  #timeLeft(): string {
    if (this.#endMs === null) return "";
    const seconds = Math.ceil((this.#endMs - performance.now()) / 5000) * 5;
    return seconds > 0
      ? `, about ${seconds < 10 ? "5 s" : formatDuration(seconds)} left`
      : ", nearly done";
  }

  /** Prints the rows before `end` for good. */
  #settle(end: number): void {
    const rows = this.#rows(end);
    this.#printed = Math.max(this.#printed, end);
    this.screen.show([]);
    this.screen.print(rows);
  }

  #rows(end: number): string[] {
    const trials = this.#trials.slice(this.#printed, end);
    const rows = trials.flatMap((trial, offset) => {
      const race = trials.filter((other) => sameRace(trial, other));
      return [
        ...(sameRace(trial, trials[offset - 1])
          ? []
          : bestYetLines(race, this.#trials).map(this.style.dim)),
        ...trialLines(this.#printed + offset, trial, this.#run, this.style),
      ];
    });
    const [pp, tg] = this.#run.workload?.task ? ["Input t/s", "Query"] : ["Prompt t/s", "Gen t/s"];
    const heading = row("#", "Setting", pp, tg, "Against the best");
    return this.#printed === 0 && rows.length > 0 ? [this.style.dim(heading), ...rows] : rows;
  }
}

/** Stages that are raced together are held against the same setting. */
function sameRace(trial: Trial, other: Trial | undefined): boolean {
  return (
    trial.stage === other?.stage || (trial.against !== null && trial.against === other?.against)
  );
}

/** The best setting so far, as the probes of these trials timed it. Servers time it slower. */
function bestYetLines(race: readonly Trial[], all: readonly Trial[]): string[] {
  const speedIn = (phase: "pp" | "tg"): number | null =>
    race.find((trial) => trial[phase] !== null && trial.against)?.against?.[phase] ?? null;
  const [pp, tg] = [speedIn("pp"), speedIn("tg")];
  // A trial that was not timed again has its row already.
  if ((pp === null && tg === null) || all.some((one) => one.pp === pp && one.tg === tg)) return [];
  return [row("", "the best so far, timed again", speed(pp), speed(tg), "")];
}

/** One line, then more for a long setting and for the reason of a failure. */
function trialLines(index: number, trial: Trial, run: Context, style: Style): string[] {
  const { status, chosen, failure } = trial;
  const result = status === "running" ? status : outcomeOf(trial);
  const [label = "", ...more] = brokenLines(trialLabel(trial, run), SETTING_WIDTH);
  const line = row(String(index + 1), label, speed(trial.pp), speed(trial.tg), result);
  const paint = failure && status !== "cut-off" ? style.bad : chosen ? style.good : String;
  return [
    ...[line, ...more.map((rest) => `    ${rest}`)].map((text) => paint(text)),
    ...(failure ? [style.dim(`    ${clip(failure.message, WIDTH - 4)}`)] : []),
  ];
}

function row(index: string, setting: string, pp: string, tg: string, result: string): string {
  const cells = [
    index.padStart(2),
    padEnd(setting, SETTING_WIDTH),
    pp.padStart(10),
    tg.padStart(7),
  ];
  return `${cells.join("  ")}  ${result}`.trimEnd();
}
