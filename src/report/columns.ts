import { clip, WIDTH } from "./layout.ts";

const GAP = "  ";

/**
 * As `table`, for any number of rows, and cut to the terminal's width. `align` has an `l` or an `r`
 * for each column, or an `s` for one on the left that may be shortened.
 */
export function fittedTable(rows: readonly (readonly string[])[], align: string): string[] {
  const cells = rows.map((row) => row.map((cell) => clip(cell, WIDTH)));
  const widths = Array.from(align, (_, column) =>
    cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  const total = widths.reduce((sum, width) => sum + width + GAP.length, -GAP.length);
  for (let over = total - WIDTH; over > 0; over--) {
    const room = widths.map((width, column) => (align[column] === "s" ? width : 0));
    const most = Math.max(...room);
    if (most > 1) widths[room.indexOf(most)] = most - 1;
  }
  const fit = (cell: string, column: number): string => {
    const width = widths[column] ?? 0;
    if (align[column] === "r") return cell.padStart(width);
    return cell.length > width ? clip(cell, width) : cell.padEnd(width);
  };
  return cells.map((row) => row.map(fit).join(GAP).trimEnd());
}
