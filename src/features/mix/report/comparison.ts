import type { MixComparison } from "../comparison.ts";
import {
  type Document,
  fieldList,
  note,
  section,
  warningList,
} from "../../../report/document/document.ts";
import { times } from "../../../report/wording.ts";
import { sideBySide } from "./side-by-side.ts";
import { mainExtension, maybePercent } from "./wording.ts";

export function mixComparisonDocument(comparison: MixComparison): Document {
  const { base, other, basis, rows, warnings } = comparison;
  const sides = [
    { ...base, label: "Base" },
    { ...other, label: "New" },
  ];
  const [before, after] = sides.map(({ mix }) =>
    mix.vectorShare ? `${maybePercent(mix.vectorShare)} (${mainExtension(mix)})` : "none",
  );
  const [speed] = rows;
  return {
    title: `${base.subject} against ${other.subject}`,
    subtitle: `llamatach compare, two ${basis} mixes`,
    sections: [
      section(null, [
        { type: "lead", text: `Vector arithmetic went from ${before} to ${after}.` },
        fieldList(sides.map(({ label, subject, id }) => [label, `${subject}, run ${id}`])),
        warningList(warnings),
      ]),
      sideBySide(null, sides),
      section(null, [
        note(
          speed &&
            `The new one generated at ${times(speed.ratio)} the speed, in one recorded run of each. \`llamatach bench\` proves a difference.`,
        ),
      ]),
    ],
  };
}
