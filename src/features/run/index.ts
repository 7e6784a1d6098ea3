export type { TextRun } from "./kind.ts";
export { textDocument } from "./report.ts";
export { launchOf, readTextSetup, run, type RunOptions } from "./run.ts";
