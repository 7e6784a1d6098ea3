import { formatDuration } from "../../../system/units.ts";
import { counted } from "../../../system/wording.ts";
import { contextLabel } from "./answer.ts";
import type { TunePlan } from "../search/forecast.ts";
import {
  fieldList,
  lead,
  note,
  type Section,
  section,
  warningList,
} from "../../../report/document/document.ts";
import { modelLabel, speed, workloadLabel } from "../../../report/wording.ts";

/** What `tune --dry-run` prints. */
export function planAnswer(plan: TunePlan): Section[] {
  const { seconds, workload, budgetSeconds } = plan;
  const range = `${formatDuration(seconds.low)} to ${formatDuration(seconds.high)}`;
  const blocks = [
    lead(`Expect about ${formatDuration(seconds.expected)} (${range}).`),
    fieldList([
      ["Loads", `${plan.loads}, at ${formatDuration(plan.loadSeconds)} each`],
      ["Trials", String(plan.trials)],
      [
        "Confirming",
        plan.pairs > 0 ? counted(plan.pairs, "round") : "none, so a gain would stay unconfirmed",
      ],
      ["Budget", budgetSeconds !== null && formatDuration(budgetSeconds)],
      [
        "Baseline",
        `${speed(plan.pp)} ${workload.task ? "input" : `prompt and ${speed(plan.tg)} generated`} tokens/s, in one short run`,
      ],
      ["Model", modelLabel(plan.model)],
      ["Workload", `${workloadLabel(workload)}, in ${contextLabel(plan)}`],
    ]),
    warningList(plan.warnings),
    note("The same command without --dry-run goes on from this first load."),
  ];
  return [section(null, blocks)];
}
