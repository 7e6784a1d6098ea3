import {
  attached,
  fieldList,
  lead,
  paragraph,
  type Section,
  section,
} from "../../report/document/document.ts";
import { hardwareRows } from "../../report/sections/machine.ts";
import { formatDuration } from "../../system/units.ts";
import type { TargetCheck } from "./check.ts";
import type { TargetList } from "./targets.ts";

export function targetsAnswer({ targets }: TargetList): Section[] {
  const rows = targets.map(({ name, destination, path }): [string, string] => [
    name,
    path.length > 0 ? `${destination}, with ${path.join(":")} on PATH` : destination,
  ]);
  const none = "No target yet. Add one: llamatach target add NAME USER@HOST";
  return [section(null, [rows.length > 0 ? fieldList(rows) : paragraph(none)])];
}

export function checkAnswer({ hardware, roundTripSeconds, checks }: TargetCheck): Section[] {
  const shown = hardwareRows(hardware).filter(([label]) => !/^(Cores|SIMD)$/.test(label));
  const ready = checks.filter((check) => check.ready);
  return [
    section(null, [fieldList([...shown, ["Round trip", formatDuration(roundTripSeconds)]])]),
    section("Ready", [fieldList(ready.map(({ id, detail }) => [id, detail]))]),
    ...checks
      .filter((check) => !check.ready)
      .map(({ id, neededFor, detail, fix }) =>
        section(null, [
          lead(`Not ready: ${id}, for ${neededFor}`),
          attached(paragraph(`${detail} ${fix}`)),
        ]),
      ),
  ];
}
