/** The picture as it is with no script: in a README, an image viewer or a slide. */

import { percent } from "../../../../system/wording.ts";
import { type Branch, rootOf } from "../../stacks/call-tree.ts";
import { roleLabel } from "../../stacks/roles.ts";
import { shortenedName } from "../../../../report/document/lines.ts";
import { clip } from "../../../../report/layout.ts";
import { type Html, html } from "../../../../report/markup.ts";
import { CHANGE_COLOURS, NEUTRAL, roleColour } from "../colours.ts";
import { sampleCount } from "../wording.ts";
import { axisLabel, type Graph, type GraphPath, legendOf, plain } from "./graph.ts";

/** In pixels. `char` is the width of one in the 12-pixel monospaced font. */
export const PX = { width: 1200, margin: 12, row: 18, char: 7.25, narrowest: 1 } as const;
/** A browser takes about a tenth of a second to draw this many. */
export const MOST_BOXES = 3000;
export const NARROW_COLOUR = "#9aa1ab";
const PLOT = PX.width - 2 * PX.margin;
/** With no way to zoom, a tower one pixel wide would only make the picture tall. */
const NARROWEST = 2 * PX.narrowest;

interface Box {
  x: number;
  width: number;
  row: number;
  /** `null` stands for the callees that are each too narrow to draw. */
  branch: Branch<GraphPath> | null;
}

export function stillPicture(graph: Graph): { markup: Html; height: number } {
  const root = rootOf(graph, { least: NARROWEST / PLOT, inverted: graph.inverted });
  let boxes = boxesOf(root, NARROWEST);
  for (let least = 2 * NARROWEST; boxes.length > MOST_BOXES; least *= 2)
    boxes = boxesOf(root, least);
  const rows = boxes.reduce((most, { row }) => Math.max(most, row + 1), 0);
  const heading = graph.title ? 44 : 0;
  const legend = legendMarkup(graph, heading + 22);
  const top = legend.bottom + 14;
  const height = top + rows * PX.row + 32;
  const frames = boxes.map((box) => {
    const y = top + PX.row * (graph.inverted ? box.row : rows - 1 - box.row);
    return boxMarkup(graph, box, y, root.weight);
  });
  const room = Math.floor(PLOT / PX.char);
  const markup = html`<g class="still" font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="12" fill="#14171b">
<rect class="paper" width="${PX.width}" height="${height}" fill="#fff"/>
${
  graph.title &&
  html`<text class="ink" x="${PX.margin}" y="26" font-size="16" font-weight="bold">${plain(clip(graph.title, Math.floor(room * 0.75)))}</text>
<text class="faint" x="${PX.margin}" y="44">${plain(clip(graph.subtitle, room))}</text>`
}
${legend.markup}
${frames}<text class="faint" x="${PX.width / 2}" y="${height - 12}" text-anchor="middle">${plain(axisLabel(graph, graph.inverted))}</text>
</g>`;
  return { markup, height };
}

function boxesOf(root: Branch<GraphPath>, least: number): Box[] {
  const scale = root.weight > 0 ? PLOT / root.weight : 0;
  const boxes: Box[] = [];
  const place = (branch: Branch<GraphPath>, x: number, row: number): void => {
    const width = branch.weight * scale;
    boxes.push({ x, width, row, branch });
    let next = x;
    for (const callee of branch.branches.filter(({ weight }) => weight * scale >= least)) {
      place(callee, next, row + 1);
      next += callee.weight * scale;
    }
    const rest = x + width - branch.self * scale - next;
    if (rest >= least) boxes.push({ x: next, width: rest, row: row + 1, branch: null });
  };
  if (scale > 0) place(root, PX.margin, 0);
  return boxes;
}

function boxMarkup(graph: Graph, { x, width, branch }: Box, y: number, whole: number): Html {
  const name = branch ? plain(graph.frames[branch.frame]?.name ?? "all") : "narrower calls";
  const { colour, detail } = branch
    ? lookOf(graph, branch, whole)
    : { colour: NARROW_COLOUR, detail: percent(width / PLOT) };
  const room = Math.floor((width - 6) / PX.char);
  const label =
    room >= 3 &&
    html`<text x="${(x + 3).toFixed(1)}" y="${y + 13}">${shortenedName(name, room)}</text>`;
  return html`<g><title>${name} (${detail})</title><rect x="${x.toFixed(1)}" y="${y}" width="${(width > 3 ? width - 1 : width).toFixed(1)}" height="${PX.row - 1}" fill="${colour}"/>${label}</g>\n`;
}

function lookOf(
  { noise }: Graph,
  { role, paths, samples, weight }: Branch<GraphPath>,
  whole: number,
): { colour: string; detail: string } {
  const share = percent(weight / whole);
  if (!noise) {
    const detail = `${sampleCount(samples)}, ${share}${role ? `, ${roleLabel(role)}` : ""}`;
    return { colour: roleColour(role), detail };
  }
  const before = paths.reduce((sum, path) => sum + (path.before ?? 0), 0);
  if ((weight - before) ** 2 <= noise[0] * before + noise[1] * weight) {
    return { colour: NEUTRAL, detail: `${share}, within noise` };
  }
  const ratio = weight / before;
  const { colour = NEUTRAL } =
    CHANGE_COLOURS.find(({ under }) => ratio < under) ?? CHANGE_COLOURS.at(-1) ?? {};
  return {
    colour,
    detail: `${share}, ${before > 0 ? `${ratio.toFixed(2)}x as much as before` : "new"}`,
  };
}

function legendMarkup(graph: Graph, top: number): { markup: Html; bottom: number } {
  let [x, y]: [number, number] = [PX.margin, top];
  const keys = legendOf(graph).map(({ label, colour }) => {
    const width = Math.round(15 + label.length * PX.char);
    if (x + width > PX.width - PX.margin) [x, y] = [PX.margin, y + PX.row];
    const left = x;
    x += width + 16;
    return html`<rect x="${left}" y="${y - 10}" width="11" height="11" fill="${colour}"/><text class="ink" x="${left + 15}" y="${y}">${label}</text>`;
  });
  return { markup: html`${keys}`, bottom: y };
}
