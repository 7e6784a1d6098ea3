import { terminalSections } from "../../../report/document/terminal.ts";
import type { Style } from "../../../report/layout.ts";
import type { CommandsRun } from "../record.ts";
import { commandsAnswer } from "./commands-document.ts";

export function renderCommands(run: CommandsRun, style: Style): string {
  return terminalSections(commandsAnswer(run), style);
}
