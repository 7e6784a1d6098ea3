import { formatDuration } from "../../../system/units.ts";
import { counted } from "../../../system/wording.ts";
import type { TunePlan } from "../record.ts";
import { fields, page, type Style, wrap } from "../../../report/layout.ts";
import { modelLabel, speed, workloadLabel } from "../../../report/wording.ts";

export function renderPlan(plan: TunePlan, style: Style): string {
  const { seconds, workload, budgetSeconds } = plan;
  const range = `${formatDuration(seconds.low)} to ${formatDuration(seconds.high)}`;
  return page([
    wrap(`Expect about ${formatDuration(seconds.expected)} (${range}).`).map(style.bold),
    fields([
      ["Loads", `${plan.loads}, at ${formatDuration(plan.loadSeconds)} each`],
      ["Trials", String(plan.trials)],
      [
        "Confirming",
        plan.pairs > 0 ? counted(plan.pairs, "round") : "none, so a gain would stay unconfirmed",
      ],
      ["Budget", budgetSeconds !== null && formatDuration(budgetSeconds)],
      [
        "Baseline",
        `${speed(plan.pp)} prompt and ${speed(plan.tg)} generated tokens/s, in one short run`,
      ],
      ["Model", modelLabel(plan.model)],
      ["Request", `${workloadLabel(workload)}, in a context of ${workload.ctx}`],
    ]),
    [style.dim("The same command without --dry-run goes on from this first load.")],
  ]);
}
