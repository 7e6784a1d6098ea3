import type { RunComparison, Side } from "../../runs/gate/judgement.ts";
import { findingBlocks, rowLines } from "../../report/judgement.ts";
import { fields, page, type Style } from "../../report/layout.ts";
import { warningLines } from "../../report/wording.ts";

export function renderComparison(comparison: RunComparison, style: Style): string {
  return page([
    fields([
      ["Base", sideLabel(comparison.base)],
      ["New", sideLabel(comparison.other)],
    ]),
    rowLines(comparison.rows, style),
    ...findingBlocks(comparison, style),
    warningLines(comparison.warnings, style),
  ]);
}

function sideLabel({ name, createdAt }: Side): string {
  const time = new Date(createdAt ?? NaN).toJSON() as string | null;
  return time ? `${name}, measured ${time.slice(0, 16).replace("T", " ")} UTC` : name;
}
