/** Several mixes of one basis, as stacked bars and as a table. */

import { grouped, percent } from "../../../system/wording.ts";
import { CLASSES } from "../instructions/classes.ts";
import { type Mix, sharedBasis } from "../shares/shares.ts";
import {
  type Block,
  plainTable,
  type Section,
  section,
} from "../../../report/document/document.ts";
import { speed } from "../../../report/wording.ts";
import { stackedBars } from "./bars.ts";
import { classLabel, mainExtension, maybePercent, unitOf } from "./wording.ts";

export interface LabelledMix {
  label: string;
  mix: Mix;
  tokensPerSecond: number | null;
}

/** More columns than this do not fit a terminal. */
const MOST_COLUMNS = 4;

/** Throws if their bases differ. */
export function sideBySide(title: string | null, mixes: readonly LabelledMix[]): Section {
  if (mixes.length === 0) return section(title, []);
  const basis = sharedBasis(mixes.map(({ label, mix }) => ({ name: label, basis: mix.basis })));
  const bars = mixes.map(({ label, mix, tokensPerSecond }) => ({
    label: tokensPerSecond === null ? label : `${label}, ${speed(tokensPerSecond)} tokens/s`,
    shares: mix,
  }));
  const count = Math.ceil(mixes.length / MOST_COLUMNS);
  const size = Math.ceil(mixes.length / count);
  const tables = Array.from({ length: count }, (_, index) =>
    tableOf(mixes.slice(index * size, (index + 1) * size)),
  );
  return section(title, [
    stackedBars("Classes of instructions", { basis }, bars),
    ...tables,
    { type: "note", text: `Basis: ${basis}. The classes are shares of ${unitOf({ basis })}.` },
  ]);
}

function tableOf(mixes: readonly LabelledMix[]): Block {
  const row = (label: string, cell: (one: LabelledMix) => string): string[] => [
    label,
    ...mixes.map(cell),
  ];
  const rows = [
    row("Tokens/s", ({ tokensPerSecond }) => speed(tokensPerSecond)),
    row("Instructions", ({ mix }) => (mix.instructions === null ? "-" : grouped(mix.instructions))),
    row("Vector arithmetic", ({ mix }) => maybePercent(mix.vectorShare)),
    row("Main extension", ({ mix }) => mainExtension(mix)),
    ...CLASSES.map((name) =>
      row(classLabel(name), ({ mix: { classes } }) =>
        classes[name] ? percent(classes[name]) : "-",
      ),
    ),
  ];
  const filled = rows.filter((cells) => cells.slice(1).some((cell) => cell !== "-"));
  const heading = row("Mix", ({ label }) => label);
  return plainTable(heading, `l${"r".repeat(mixes.length)}`, filled);
}
