/** The library. Each function is one command, and gives what that command's `--json` prints. */

// Errors, events, and the options that commands share.
export { InputError, LlamatachError, WorkError } from "./system/errors.ts";
export type { Observed, ProgressEvent, Warning } from "./system/events.ts";
export type { WorkloadOptions } from "./measure/workload.ts";
export type { AskedSettings } from "./measure/asked-settings.ts";
export type { GateOptions } from "./runs/gate/options.ts";
export type { TargetOptions } from "./system/target/on-target.ts";
export type { CommandSubject, CommonOptions } from "./measure/options.ts";
export type { BaselineOptions } from "./runs/gate/regression-gate.ts";

// The machine, its engines and a model.
export type { Device, EngineFacts, Failure, Workload } from "./engines/engine.ts";
export type { SettingName, Settings } from "./engines/settings.ts";
export type { Cpu, Gpu, Hardware } from "./hardware/hardware.ts";
export type { CacheType, ModelSummary } from "./model/model.ts";
export { info, type InfoOptions, type MemoryPlace, type ModelInfo } from "./features/info/info.ts";
export { detect, type Detection } from "./features/detect/detect.ts";

// tune
export type { EmbeddedOptions } from "./engines/embedded/schema.ts";
export type { Judged, Result, Run, RunStatus } from "./runs/run.ts";
export type { TextRun } from "./features/run/record.ts";
export type { BenchResult, BenchRun, CommandResult, CommandsRun } from "./features/bench/record.ts";
export type {
  Finalist,
  Trial,
  TuneAlternative,
  TuneRun,
  UnfinishedTune,
} from "./features/tune/record.ts";
export type { TunePlan } from "./features/tune/search/forecast.ts";
export type { Mode as TuneMode } from "./features/tune/search/problem.ts";
export type { TuneOptions, TuneProgress, TuneSubject } from "./features/tune/options.ts";
export { planTune, tune } from "./features/tune/tune.ts";

// bench and run
export { type BenchOptions, bench } from "./features/bench/bench.ts";
export { benchCommands, type CommandsOptions } from "./features/bench/commands.ts";
export { type RunOptions, run } from "./features/run/run.ts";

// compare, and the statistics in every run.
export type { Difference, Gate, RunComparison } from "./runs/gate/judgement.ts";
export type { MixComparison } from "./features/mix/comparison.ts";
export type { ProfileComparison } from "./features/profile/compare/comparison.ts";
export type { Comparison, Verdict } from "./measure/stats/comparison.ts";
export type { Drift } from "./measure/stats/drift.ts";
export type { Figure } from "./measure/stats/figure.ts";
export type { Row } from "./measure/stats/row.ts";
export type { Summary } from "./measure/stats/summary.ts";
export { type CompareOptions, compare } from "./features/compare/compare.ts";
export type { StudyComparison } from "./features/compare/studies.ts";

// doctor
export type { DoctorRun, Finding, Gain } from "./features/doctor/record.ts";
export type { Bandwidth } from "./hardware/bandwidth.ts";
export type { Roofline } from "./hardware/roofline.ts";
export { doctor } from "./features/doctor/doctor.ts";
export type { DoctorOptions, DoctorSubject } from "./features/doctor/options.ts";

// profile
export type { CounterReport } from "./features/profile/data/counter-report.ts";
export type { HeapReport } from "./features/profile/data/heap-report.ts";
export type { Hotspot } from "./features/profile/analysis/hotspots.ts";
export type { Frame, Profile, ProfilePhase, Stack } from "./features/profile/data/profile.ts";
export type { Role } from "./features/profile/analysis/roles.ts";
export { type StoredProfile, unpackProfile } from "./features/profile/data/packed-profile.ts";
export type { ProfileRun } from "./features/profile/record.ts";
export { type ProfileOptions, profile } from "./features/profile/profile.ts";
export { findProfile } from "./features/profile/stored-run.ts";

// mix
export type { InstructionClass } from "./features/mix/instructions/classes.ts";
export type { Basis, FunctionMix, Loop, Mix } from "./features/mix/shares/shares.ts";
export type { MixRun } from "./features/mix/record.ts";
export { type MixOptions, mix } from "./features/mix/mix.ts";

// microbench
export type {
  MicrobenchList,
  MicrobenchRun,
  StoredBenchmark,
} from "./features/microbench/record.ts";
export {
  listMicrobenchmarks,
  type MicrobenchOptions,
  microbench,
} from "./features/microbench/microbench.ts";
export type { SelectionOptions as MicrobenchListOptions } from "./features/microbench/plan.ts";
export type { MicrobenchEvent } from "./features/microbench/rounds.ts";

// lab
export type { LabRun, VariantResult } from "./features/lab/record.ts";
export type { LabBuild, LabCheck, LabInit, LabText } from "./features/lab/results.ts";
export {
  type LabCompareOptions,
  type LabWatchOptions,
  labCompare,
  labWatch,
} from "./features/lab/compare.ts";
export { labBuild, labCheck, labInit } from "./features/lab/lab.ts";
export type { LabBuildOptions, LabOptions } from "./features/lab/options.ts";
export { type LabRunOptions, labRun } from "./features/lab/run.ts";

// Stored runs.
export { findRecord, findRun } from "./runs/find.ts";
export { type RunEntry, type RunList, runs } from "./features/runs/runs.ts";
export { type Removal, type RemoveOptions, removeRuns } from "./features/runs/remove.ts";
export type { AnyRun, ImportedRun, Measurement } from "./runs/measurement.ts";
export { redact } from "./runs/redact/redact.ts";

// report
export { type Emitted, emit } from "./features/tune/emit/emit.ts";
export type { EmitFormat } from "./features/tune/emit/formats.ts";
export type { ReportFormat } from "./report/formats.ts";
export { type RenderOptions, renderReport } from "./features/report/render.ts";
export type { Shell } from "./report/shell-names.ts";
export { type ReportOptions, report } from "./features/report/report.ts";

// Sharing.
export { checkResults, type ResultsCheck } from "./features/results/check.ts";
export type { ResultSort } from "./features/results/choices.ts";
export type { ResultRow, Results, ResultTable } from "./features/results/tables.ts";
export { type Config, config } from "./features/config/config.ts";
export { type ResultsOptions, results } from "./features/results/results.ts";
export { type Submission, type SubmitOptions, submit } from "./features/share/submit.ts";

// Other machines.
export { checkTarget, type Readiness, type TargetCheck } from "./features/targets/check.ts";
export type { NamedTarget } from "./system/store/targets.ts";
export {
  type AddTargetOptions,
  addTarget,
  removeTarget,
  type TargetList,
  targets,
} from "./features/targets/targets.ts";
