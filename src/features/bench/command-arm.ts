import { WorkError } from "../../system/errors.ts";
import type { Warning } from "../../system/events.ts";
import { decodeText } from "../../system/text-file.ts";
import { formatDuration } from "../../system/units.ts";
import type { Program } from "../../terminal/command-line.ts";
import { type Metric, readMetric } from "./command-metric.ts";
import type { CommandResult } from "./record.ts";
import type { Figure } from "../../measure/stats/figure.ts";
import { outliers, summarise } from "../../measure/stats/summary.ts";
import type { MemoryMeter } from "../../system/target/peak-memory.ts";
import type { RunLimits, Target } from "../../system/target/target.ts";
import { type TimedRun, timedRun } from "../../system/target/timed-run.ts";

export const WALL_TIME = "wall time";
export const PEAK_MEMORY = "peak memory";
/** Starting a process takes a few milliseconds, which are part of each sample. */
const SHORT_SECONDS = 0.05;
const SHOWN = { lines: 8, lineChars: 200 } as const;

export interface CommandMethod {
  target: Target;
  meter: MemoryMeter | null;
  metrics: readonly Metric[];
  limits: RunLimits;
}

interface Sample {
  seconds: number;
  peakBytes: number | null;
  metrics: number[];
}

/** One command's part in a benchmark. */
export class CommandArm {
  samples: Sample[] = [];
  readonly #program: Program;
  /** `command #2`, or `the command`. */
  readonly #label: string;
  readonly #method: CommandMethod;
  readonly #ambiguous = new Set<string>();

  constructor(program: Program, label: string, method: CommandMethod) {
    this.#program = program;
    this.#label = label;
    this.#method = method;
  }

  async warmUp(): Promise<void> {
    await this.#run();
  }

  async sample(): Promise<void> {
    this.samples.push(await this.#run());
  }

  result(): CommandResult {
    const figure = (
      quantity: Pick<Figure, "name" | "unit" | "better">,
      pick: (sample: Sample) => number | null | undefined,
    ): Figure[] => {
      const values = this.samples.flatMap((sample) => pick(sample) ?? []);
      const known = values.length > 0 && values.length === this.samples.length;
      return known ? [{ ...quantity, ...summarise(values, true) }] : [];
    };
    const figures = [
      figure({ name: WALL_TIME, unit: "seconds", better: "lower" }, (one) => one.seconds),
      figure({ name: PEAK_MEMORY, unit: "bytes", better: "lower" }, (one) => one.peakBytes),
      ...this.#method.metrics.map(({ name, better }, index) =>
        figure({ name, unit: null, better }, (one) => one.metrics[index]),
      ),
    ];
    return { argv: this.#program.shown, figures: figures.flat() };
  }

  warnings(): Warning[] {
    const warnings = [...this.#ambiguous].map((name) => ({
      id: "metric-ambiguous",
      message: `The metric ${name} is in the output of ${this.#label} more than once. The last is used.`,
    }));
    const seconds = this.samples.map((sample) => sample.seconds);
    const odd = outliers(seconds).length;
    if (Math.min(...seconds) < SHORT_SECONDS) {
      const message = `Starting a process is a large part of the time of ${this.#label}, which pulls ratios toward 1. Give it more work, or read a --metric.`;
      warnings.push({ id: "short-command", message });
    } else if (odd > 0) {
      const message = `The time of ${this.#label} is far from its median in ${odd} of ${seconds.length} runs. Something else may have run; measure again, or with more --runs.`;
      warnings.push({ id: "outliers", message });
    }
    return warnings;
  }

  async #run(): Promise<Sample> {
    const { target, meter, metrics, limits } = this.#method;
    const run = await timedRun(target, this.#program.command, meter, limits);
    const subject = `${this.#label} (${this.#program.shown.join(" ").slice(0, SHOWN.lineChars)})`;
    if (run.timedOut) {
      throw new WorkError(
        "command-timeout",
        `After ${formatDuration(limits.timeoutMs / 1000)}, ${subject} had not ended, and was stopped.${ending(run)}`,
        "Raise --timeout if it needs longer. A server, or a program that waits for an answer, never ends.",
      );
    }
    if (run.code !== 0) {
      const cause = run.startError
        ? `could not start: ${run.startError}`
        : run.signal
          ? `was killed by ${run.signal}`
          : `exited with status ${run.code}`;
      const fix =
        "Run it alone to see why. It must exit with status 0 each time, and gets no input.";
      throw new WorkError("command-failed", `A run of ${subject} ${cause}.${ending(run)}`, fix);
    }
    const outputs = metrics.length > 0 ? [run.stdout, run.stderr].map(decodeText) : [];
    const values = metrics.map((metric) => {
      const reading = readMetric(metric, outputs);
      if ("problem" in reading) {
        throw new WorkError(
          "metric-not-found",
          `The metric ${metric.name} cannot be read from the output of ${subject}: ${reading.problem}.${ending(run)}`,
          "Give a pattern with a group around the number, or the JSON path of a number.",
        );
      }
      if (reading.several) this.#ambiguous.add(metric.name);
      return reading.value;
    });
    return { seconds: run.seconds, peakBytes: run.peakBytes, metrics: values };
  }
}

function ending(run: TimedRun): string {
  const streams = (["stdout", "stderr"] as const).map((name) => {
    const lines = decodeText(run[name])
      .trimEnd()
      .split(/[\r\n]+/)
      .slice(-SHOWN.lines);
    const text = lines.map((line) => `\n  ${line.slice(0, SHOWN.lineChars)}`).join("");
    return text.trim() === "" ? "" : `\nThe end of its ${name}:${text}`;
  });
  return streams.join("");
}
