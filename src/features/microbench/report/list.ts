import type { MicrobenchList } from "../record.ts";
import { sizeLabel } from "../kernels/names.ts";
import { page, type Style, table, wrap } from "../../../report/layout.ts";
import { absenceNotes } from "./findings.ts";

/** A line for each name, so that it can be searched. */
export function renderList(
  { benchmarks, absent, libraries, unfit }: MicrobenchList,
  style: Style,
): string {
  const rows = [...new Set(benchmarks.map(({ name }) => name))].map((name) => {
    const own = benchmarks.filter((one) => one.name === name);
    const sizes = new Set(own.map(({ shape, place }) => `${sizeLabel(shape)} ${place}`));
    return [name, [...sizes].join(", "), own[0]?.extra ? "+" : ""];
  });
  const variants = libraries.map(({ variant, failure }) =>
    failure ? `${variant} (it does not load)` : variant,
  );
  const notes = [
    benchmarks.some(({ extra }) => extra) ? "+ Timed only when a filter names it." : [],
    absenceNotes(absent),
    `Variants: ${[...new Set(variants)].join(", ")}.`,
    unfit.length > 0 ? `This CPU cannot run ${unfit.join(", ")}.` : [],
  ].flat();
  return page([table(rows, "lsl"), notes.flatMap((note) => wrap(note)).map(style.dim)]);
}
