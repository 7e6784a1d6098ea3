export { bench, type BenchOptions } from "./bench.ts";
export { benchCommands, type CommandsOptions } from "./commands.ts";
export type { BenchResult, BenchRun, CommandResult, CommandsRun } from "./record.ts";
export { commandsDocument } from "./report/commands-document.ts";
export { benchDocument } from "./report/document.ts";
export { winnerSettings } from "./replay.ts";
export { readSetup, type Setup, type SetupOptions } from "./setup.ts";
