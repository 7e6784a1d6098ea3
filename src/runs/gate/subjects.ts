/** Any run as the things that it measured: named figures, and the facts that may explain them. */
import { quote } from "shlex";
import { formatBytes } from "../../system/units.ts";
import { isSettingName, SETTINGS } from "../../engines/settings.ts";
import type { Hardware } from "../../hardware/hardware.ts";
import { figureName } from "../../features/microbench/benchmarks/names.ts";
import type { Figure } from "../../measure/stats/figure.ts";
import type { Difference } from "./judgement.ts";
import type { MicrobenchRun } from "../../features/microbench/record.ts";
import { type AnyRun, type Measurement, measurementsOf, winnerViews } from "../measurement.ts";

/** A value that its source left out is `null`, and differs from nothing. */
export interface Fact extends Pick<Difference, "topic" | "name"> {
  value: string | null;
}

/** One engine with one setting, or one command. */
export interface Subject {
  figures: Figure[];
  facts: Fact[];
  machine: Measurement["machine"];
  /** The model's file, without its folder. */
  modelFile?: string | undefined;
  /** The run's subjects are one thing, timed in several ways. */
  isView?: boolean;
  /** What tells it from the run's other subjects, in place of its number. */
  label?: string | undefined;
  /** Its figures are single kernels, whose losses may dwarf any change in the machine's speed. */
  isKernels?: boolean;
}

type Values = Record<string, string | number | null | undefined>;

export function subjectsOf(run: AnyRun): Subject[] {
  const system = run.kind === "imported" ? [] : systemFacts(run.hardware);
  if (run.kind === "commands") {
    const machine = machineOf(run.hardware);
    return run.results.map(({ argv, figures }) => ({
      figures: figures.filter(isPositive),
      facts: [
        ...machineFacts(machine),
        ...system,
        ...facts("build", { command: argv.map(quote).join(" ") }),
      ],
      machine,
    }));
  }
  if (run.kind === "microbench") return kernelSubjects(run, system);
  const isView = run.kind === "tune" && run.status === "done";
  return (isView ? winnerViews(run) : measurementsOf(run)).map((measurement) => ({
    isView,
    modelFile: measurement.model.path?.replace(/^.*[/\\]/s, ""),
    figures: speedFigures(measurement).filter(isPositive),
    facts: [...machineFacts(measurement.machine), ...system, ...setupFacts(measurement)],
    machine: measurement.machine,
  }));
}

/** The lengths are part of the name, so that only like is matched with like. */
export function speedNames(workload: Measurement["workload"]): [pp: string, tg: string] {
  const at = workload.depth > 0 ? ` @ d${workload.depth}` : "";
  return [`pp${workload.promptTokens}${at}`, `tg${workload.genTokens}${at}`];
}

export function differencesOf(base: Subject, other: Subject): Difference[] {
  return other.facts.flatMap(({ topic, name, value }) => {
    const before = factOf(base, name);
    if (before === null || value === null) return [];
    // Other tools name a model by its file, and llamatach by its header.
    if (name === "model" && sameFile(base, other)) return [];
    // One tool cuts a commit's hash shorter than another.
    const alike = name === "commit" && (before.startsWith(value) || value.startsWith(before));
    return alike || before === value ? [] : { topic, name, base: before, other: value };
  });
}

export function factOf({ facts }: Subject, name: string): string | null {
  return facts.find((fact) => fact.name === name)?.value ?? null;
}

function kernelSubjects(run: MicrobenchRun, system: Fact[]): Subject[] {
  const machine = machineOf(run.hardware);
  return run.libraries.map(({ engine, variant }) => {
    const build = run.engines.find(({ id }) => id === engine);
    const own = run.benchmarks.filter((one) => one.engine === engine && one.variant === variant);
    return {
      isKernels: true,
      label: run.engines.length === 1 ? variant : undefined,
      figures: own.map(kernelFigure).filter(isPositive),
      facts: [
        ...machineFacts(machine),
        ...system,
        ...facts("build", {
          engine: build?.kind,
          version: build?.version,
          commit: build?.commit,
          SIMD: run.libraries.length === 1 ? build?.simd && (build.simd.join(" ") || "none") : null,
        }),
        ...facts("settings", { variant, "--threads": run.threads }),
      ],
      machine,
    };
  });
}

function kernelFigure(benchmark: MicrobenchRun["benchmarks"][number]): Figure {
  const { median, variance, low, high, samples, remeasured } = benchmark;
  const summary = { median, variance, low, high, samples };
  return {
    name: figureName(benchmark),
    unit: "nanoseconds",
    better: "lower",
    ...summary,
    remeasured,
  };
}

function sameFile(base: Subject, other: Subject): boolean {
  const [a, b] = [factOf(base, "SHA-256"), factOf(other, "SHA-256")];
  return a && b ? a === b : base.modelFile !== undefined && base.modelFile === other.modelFile;
}

function speedFigures({ workload, pp, tg }: Measurement): Figure[] {
  return speedNames(workload).flatMap((name, index): Figure[] => {
    const summary = index === 0 ? pp : tg;
    return summary ? [{ name, unit: "tokens/s", better: "higher", ...summary }] : [];
  });
}

function isPositive({ median, samples }: Figure): boolean {
  return [median, ...samples].every((value) => value > 0 && Number.isFinite(value));
}

function machineOf({ cpu, memory, gpus }: Hardware): Measurement["machine"] {
  return { cpu: cpu.name, threads: cpu.usableThreads, memoryBytes: memory.totalBytes, gpus };
}

function machineFacts({ cpu, threads, memoryBytes, gpus }: Measurement["machine"]): Fact[] {
  return facts("machine", {
    CPU: cpu,
    "usable threads": threads,
    RAM: memoryBytes && formatBytes(memoryBytes),
    GPUs: gpus.map(({ name }) => name).join(", ") || "none",
    driver: gpus[0]?.driver,
  });
}

function systemFacts({ system, cpu }: Hardware): Fact[] {
  return facts("machine", {
    system: `${system.platform} ${system.release}`,
    architecture: cpu.arch,
  });
}

function setupFacts({ model, engine, measuredBy, settings }: Measurement): Fact[] {
  const flags = Object.entries(settings).map(([name, value]) => {
    const text = typeof value === "boolean" ? (value ? "on" : "off") : value?.toString();
    return [isSettingName(name) ? `--${SETTINGS[name].names[0]}` : name, text ?? "auto"] as const;
  });
  return [
    ...facts("model", {
      model: model.name,
      quantisation: model.quant,
      "model size": model.sizeBytes && formatBytes(model.sizeBytes),
      "SHA-256": model.sha256,
    }),
    ...facts("build", { engine: engine.kind, version: engine.version, commit: engine.commit }),
    ...facts("settings", Object.fromEntries(flags)),
    ...facts("method", { instrument: measuredBy }),
  ];
}

function facts(topic: Fact["topic"], values: Values): Fact[] {
  return Object.entries(values).map(([name, value]) => ({
    topic,
    name,
    value: value?.toString() ?? null,
  }));
}
