/** Where a flamegraph's boxes go and how they look. The still picture and the script both use it. */
import { countedMany } from "../../../system/wording.ts";
import {
  type Call,
  type CallTree,
  emptyCall,
  MAX_TREE_DEPTH,
  ROOT,
} from "../analysis/call-tree.ts";

/** In pixels. `char` is the width of one in the 12-pixel monospaced font. */
export const PX = { row: 18, char: 7.25, baseline: 13, inset: 3 } as const;
/** The frame of one box that stands for callees that are each too narrow to draw. */
export const BUNDLE = -2;
const BUNDLE_COLOUR = "#9aa1ab";
/** A browser takes about a tenth of a second to draw this many. */
const MAX_BOXES = 3000;

export interface LegendEntry {
  label: string;
  colour: string;
}

/** All that a flamegraph shows but its stacks. Every text is on one line, and safe in XML. */
export interface FlameData {
  title: string;
  subtitle: string;
  axisLabels: { upright: string; inverted: string };
  legend: LegendEntry[];
  /** By a role's number. The first, for no role, has an empty label. */
  roles: [LegendEntry, ...LegendEntry[]];
  /** By a frame's number. */
  names: string[];
  libraries: string[];
  phased: boolean;
  inverted: boolean;
  /** In a comparison, how each function changed, by `changeKey`. */
  changes: Record<string, LegendEntry> | null;
}

export interface Box {
  call: Call;
  x: number;
  width: number;
  row: number;
  caller: Box | null;
}

/**
 * Row by row, from the left. `trail` runs from the root to the call that fills the width.
 * `narrowest` is doubled until the boxes are few enough.
 */
export function boxesOf(tree: CallTree, trail: Call[], width: number, narrowest: number): Box[] {
  const boxes: Box[] = [];
  const put = (call: Call, x: number, wide: number, caller: Box | null): void =>
    void boxes.push({ call, x, width: wide, row: caller ? caller.row + 1 : 0, caller });
  for (const call of trail) put(call, 0, width, boxes.at(-1) ?? null);
  const focus = boxes.at(-1) as Box;
  const widthOf = (call: Call): number => tree.sizeOf(call) * (width / tree.sizeOf(focus.call));

  for (let index = focus.row; index < boxes.length; index++) {
    if (boxes.length > MAX_BOXES + trail.length) return boxesOf(tree, trail, width, 2 * narrowest);
    const box = boxes[index] as Box;
    const closed = box.call.frame === BUNDLE && box !== focus;
    if (closed || box.row - focus.row >= MAX_TREE_DEPTH) continue;
    const callees = tree.calleesOf(box.call);
    const calls = callees.filter((callee) => widthOf(callee) >= narrowest);
    let bundle: Call | null = null;
    for (const callee of callees.filter((one) => widthOf(one) < narrowest)) {
      // No bundle fills the view, so each click on one gets closer.
      if (!bundle || widthOf(bundle) >= width / 8) calls.push((bundle = emptyCall(BUNDLE, 0)));
      (bundle.callees ??= []).push(callee);
      for (const key of ["samples", "weight", "before"] as const) bundle[key] += callee[key];
    }
    let { x } = box;
    for (const call of calls) {
      if (widthOf(call) >= narrowest) put(call, x, widthOf(call), box);
      x += widthOf(call);
    }
  }
  return boxes;
}

/** A box that is wide enough leaves a gap to the next. `room` is the characters that fit in it. */
export function fitOf({ width }: Box): { width: number; room: number } {
  const room = Math.floor((width - 2 * PX.inset) / PX.char);
  return { width: width > 3 ? width - 1 : width, room: room >= 3 ? room : 0 };
}

export function nameOf({ names }: FlameData, { frame, callees }: Call): string {
  if (frame !== BUNDLE) return names[frame] ?? "all";
  return countedMany(callees?.length ?? 0, "narrower call");
}

export function roleOf({ roles }: FlameData, tree: CallTree, call: Call): LegendEntry {
  return roles[tree.roleOf(call)] ?? roles[0];
}

export function colourOf(data: FlameData, tree: CallTree, call: Call): string {
  if (call.frame === BUNDLE) return BUNDLE_COLOUR;
  return (changeOf(data, call) ?? roleOf(data, tree, call)).colour;
}

/** `band` is the frame of the phase, or `ROOT` in a picture without phases. */
export function changeKey(band: number, frame: number): string {
  return `${band} ${frame}`;
}

export function changeOf({ changes, phased, roles }: FlameData, call: Call): LegendEntry | null {
  const mark = phased && call.frame !== ROOT ? call.paths[0]?.marks[0] : undefined;
  const band = mark === undefined ? ROOT : Math.floor(mark / roles.length);
  return changes && (changes[changeKey(band, call.frame)] ?? roles[0]);
}
