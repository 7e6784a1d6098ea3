import { terminalSections } from "../../../report/document/terminal.ts";
import type { Style } from "../../../report/layout.ts";
import type { TextRun } from "../../run/record.ts";
import { textAnswer } from "../../run/report.ts";
import type { BenchRun } from "../record.ts";
import { benchAnswer } from "./document.ts";

export function renderBench(run: BenchRun, style: Style): string {
  return terminalSections(benchAnswer(run), style);
}

export function renderTextSpeeds(run: TextRun, style: Style): string {
  return terminalSections(textAnswer(run), style);
}
