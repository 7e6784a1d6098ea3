import { InputError } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import type { Cpu } from "../../hardware/hardware.ts";
import { type ReferenceSample, sampleReference } from "../../hardware/reference.ts";
import { baselineName, normalName, saveBaseline } from "../baselines.ts";
import { pairBetween, pairWithin, type GateRules, judge } from "./judge.ts";
import type { Judgement } from "./judgement.ts";
import type { Envelope, Judged } from "../run.ts";
import { keepRun, unlessStored } from "../save.ts";
import type { Subject } from "./subjects.ts";
import type { Figure } from "../../measure/stats/figure.ts";
import { isSuspect } from "../../measure/stats/gate.ts";
import type { Row } from "../../measure/stats/row.ts";
import { summarise } from "../../measure/stats/summary.ts";
import type { Target } from "../../system/target/target.ts";
import { workerObstacle } from "../../system/target/worker.ts";
import {
  figureNames,
  findNamed,
  type GateOptions,
  gateRules,
  idleThresholdWarnings,
  type Named,
  nothingShared,
} from "./options.ts";
import type { Kinds } from "../kind.ts";

export interface BaselineOptions extends GateOptions {
  /** A baseline, run or file to hold this run against. */
  baseline?: string | undefined;
  /** Keeps this run under a name, unless it fails or its gate does. */
  saveBaseline?: string | undefined;
}

/** Enough to see a loss of 10% where runs deviate by up to about 6%. */
export const GATE_RUNS = 10;
/** One sample goes with each round, within these bounds. */
const REFERENCE_SAMPLES = { least: 6, most: 30 } as const;

/** The part of a measuring command that concerns baselines and gates, whatever it measures. */
export class RegressionGate {
  /** A baseline or a gate was asked for. */
  readonly wanted: boolean;
  readonly #options: BaselineOptions;
  readonly #rules: GateRules;
  readonly #saveAs: string | null;
  #baseline: Named | null;
  readonly #reference: ReferenceSample[] = [];

  /** Reads the baseline now, so that a missing one costs no measuring. */
  static async open(
    options: BaselineOptions,
    kinds: Kinds<Envelope>,
    command?: string,
  ): Promise<RegressionGate> {
    const { baseline } = options;
    return new RegressionGate(
      options,
      baseline === undefined ? null : await findNamed(baseline, kinds, command),
    );
  }

  private constructor(options: BaselineOptions, baseline: Named | null) {
    this.#options = options;
    this.#rules = gateRules(options);
    this.#saveAs = options.saveBaseline === undefined ? null : baselineName(options.saveBaseline);
    this.#baseline = baseline;
    this.wanted = baseline !== null || this.#saveAs !== null || this.#rules.strict !== null;
  }

  get baselineRun(): Named["run"] | null {
    return this.#baseline?.run ?? null;
  }

  get baselineNames(): string[] {
    return figureNames(this.#baseline?.subjects ?? []);
  }

  /** Refuses a plan whose figures, of these names, would have nothing to be held against. */
  checkPlan(
    subjects: number,
    names: readonly string[],
    fix: string = "Add --baseline NAME, a second --engine, or a second --command.",
  ): void {
    const baseline = this.#baseline;
    if (baseline && !this.baselineNames.some((name) => names.includes(name))) {
      throw nothingShared(baseline, "this run", names);
    }
    if (baseline || subjects > 1 || this.#rules.strict === null) return;
    throw new InputError("nothing-to-compare", "The gate has nothing to compare with.", fix);
  }

  /** Forgets the baseline's figures that the user left out of this run, and gives what remains. */
  limitBaseline(keeps: (name: string) => boolean): Subject[] {
    if (!this.#baseline) return [];
    const subjects = this.#baseline.subjects.map((subject) => {
      return { ...subject, figures: subject.figures.filter(({ name }) => keeps(name)) };
    });
    this.#baseline = { ...this.#baseline, subjects };
    return subjects;
  }

  /** The names of the rows that show a loss so far, and deserve to be measured again. */
  suspects(subjects: Subject[], paired: boolean): string[] {
    const { rows } = this.#judge(subjects, paired);
    return rows.filter((row) => isSuspect(row, this.#rules.threshold)).map(({ name }) => name);
  }

  /** Call it after each round, so that the reference meets the same conditions as the samples. */
  async afterRound(
    target: Target,
    cpu: Cpu,
    { done, rounds }: { done: number; rounds: number },
    { signal }: Observed,
  ): Promise<void> {
    if ((this.#baseline === null && this.#saveAs === null) || workerObstacle(target)) return;
    const total = Math.min(Math.max(rounds, REFERENCE_SAMPLES.least), REFERENCE_SAMPLES.most);
    while (this.#reference.length < Math.floor((total * done) / rounds)) {
      this.#reference.push(await sampleReference(target, cpu, signal));
    }
  }

  /**
   * Stores the run with its rows and its gate. It may become the baseline if it is `whole`.
   * With `paired`, each later subject is held against the first.
   */
  async conclude<Done extends Envelope & { status: "done" }>(
    run: Done,
    subjects: Subject[],
    whole: boolean,
    paired: boolean = true,
  ): Promise<Done & Judged> {
    const reference = this.#referenceFigures();
    const baseline = this.#baseline;
    const { warnings, gate, ...findings } = this.#judge(subjects, paired);
    warnings.push(...(baseline?.warnings ?? []), ...idleThresholdWarnings(this.#options));
    const objection =
      (!whole && "part of the run failed") ||
      (gate?.passed === false && "the gate failed") ||
      (this.#wouldHideLoss(findings.rows) &&
        "that could hide a loss which is not ruled out. Leave out --baseline to replace it anyway");
    const savedAs = objection ? null : this.#saveAs;
    if (savedAs !== this.#saveAs) {
      const message = `The baseline ${this.#saveAs} was not saved, since ${objection}.`;
      warnings.push({ id: "baseline-not-saved", message });
    }
    const judged = {
      ...run,
      ...findings,
      gate: gate && { ...gate, passed: gate.passed && whole },
      reference,
      against: baseline?.side ?? null,
      savedAs,
      warnings: [...run.warnings, ...warnings],
    };
    if (savedAs === null) return keepRun(judged);
    const unsaved = await unlessStored(`The baseline ${savedAs}`, saveBaseline(savedAs, judged));
    if (unsaved.length === 0) return keepRun(judged);
    return keepRun({ ...judged, savedAs: null, warnings: [...judged.warnings, ...unsaved] });
  }

  #judge(subjects: Subject[], paired: boolean): Judgement {
    const pairings = paired ? [pairWithin(subjects)] : [];
    const reference = this.#referenceFigures();
    if (this.#baseline) pairings.push(pairBetween(this.#baseline, { subjects, reference }));
    return judge(pairings, this.#rules);
  }

  #wouldHideLoss(rows: readonly Row[]): boolean {
    const { threshold, strict } = this.#rules;
    if (strict === null || normalName(this.#baseline?.side.name ?? "") !== this.#saveAs)
      return false;
    return rows.some(
      ({ paired, outcome, ratio }) =>
        !paired && outcome === "undecided" && ratio < 1 / (1 + threshold),
    );
  }

  #referenceFigures(): Figure[] {
    if (this.#reference.length === 0) return [];
    return (["compute", "memory"] as const).map((name) => {
      const samples = this.#reference.map((sample) => sample[name]);
      return { name, unit: "bytes/s", better: "higher", ...summarise(samples, true) };
    });
  }
}
