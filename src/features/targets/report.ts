import { formatDuration } from "../../system/units.ts";
import type { TargetCheck } from "./readiness.ts";
import type { NamedTarget } from "../../system/store/targets.ts";
import { fields, page, type Style, wrap } from "../../report/layout.ts";
import { hardwareRows } from "../../report/sections/machine.ts";

export function renderTargets(targets: readonly NamedTarget[]): string {
  if (targets.length === 0) return "No target yet. Add one: llamatach target add NAME USER@HOST\n";
  const rows = targets.map(({ name, destination, path }): [string, string] => [
    name,
    path.length > 0 ? `${destination}, with ${path.join(":")} on PATH` : destination,
  ]);
  return page([fields(rows)]);
}

export function renderTargetCheck(
  { hardware, roundTripSeconds, checks }: TargetCheck,
  style: Style,
): string {
  const shown = hardwareRows(hardware).filter(([label]) => !/^(Cores|SIMD)$/.test(label));
  const ready = checks.filter((check) => check.ready);
  return page([
    fields([...shown, ["Round trip", formatDuration(roundTripSeconds)]]),
    ready.length > 0
      ? [style.good("Ready"), ...fields(ready.map(({ id, detail }) => [`  ${id}`, detail]))]
      : [],
    ...checks
      .filter((check) => !check.ready)
      .map(({ id, neededFor, detail, fix }) => [
        ...wrap(`Not ready: ${id}, for ${neededFor}`).map(style.bold),
        ...wrap(`${detail} ${fix}`, "  ", "  "),
      ]),
  ]);
}
