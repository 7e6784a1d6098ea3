export type { AnyRun, Run } from "./kind.ts";
export { type Removal, type RemoveOptions, removeRuns } from "./remove.ts";
export { findRecord, findRun, type RunEntry, type RunList, runs } from "./runs.ts";
