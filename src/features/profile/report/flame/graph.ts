/** What a flamegraph shows, for both the still picture and the script that replaces it. */

import { percent } from "../../../../system/wording.ts";
import { MARKED_ROLES, markedRole, type Path, type Paths } from "../../stacks/paths.ts";
import { roleLabel } from "../../stacks/roles.ts";
import { sumOf } from "../../stacks/selection.ts";
import { printable } from "../../../../report/layout.ts";
import { CHANGE_COLOURS, NEUTRAL, roleColour } from "../colours.ts";

export interface GraphPath extends Path {
  /** In a differential flamegraph: its weight in the first profile, on the scale of `weight`. */
  before?: number;
}

export interface Graph extends Paths<GraphPath> {
  title: string;
  subtitle: string;
  inverted: boolean;
  /** What a width is a share of. */
  measure: string;
  /** A change is noise while its square is below these times the weights before and after. */
  noise: [before: number, after: number] | null;
}

export interface Key {
  label: string;
  colour: string;
}

export function legendOf({ paths, noise }: Graph): Key[] {
  if (noise)
    return CHANGE_COLOURS.map(({ label, colour }) => ({ label, colour })).toSpliced(2, 0, {
      label: "Within noise",
      colour: NEUTRAL,
    });
  const whole = sumOf(paths).weight;
  const weights = new Map(MARKED_ROLES.map((role) => [role, 0]));
  for (const { marks, weight } of paths) {
    const role = markedRole(marks.at(-1) ?? 0);
    weights.set(role, (weights.get(role) ?? 0) + weight);
  }
  const keys = [...weights]
    .filter(([role, weight]) => role !== null && weight > 0)
    .sort((a, b) => b[1] - a[1])
    .map(([role, weight]) => ({
      label: `${roleLabel(role)} ${percent(weight / whole)}`,
      colour: roleColour(role),
    }));
  const rest = weights.get(null) ?? 0;
  const label = rest > 0 ? `Callers, and ${percent(rest / whole)} with no role` : "Callers";
  return [...keys, { label, colour: NEUTRAL }];
}

export function axisLabel({ measure }: Graph, inverted: boolean): string {
  const callers = inverted
    ? "Each function hangs above its callers"
    : "Each function stands on its caller";
  return `Width: share of ${measure}. ${callers}, the widest first.`;
}

/** On one line, and without the two characters that XML forbids besides the controls. */
export function plain(text: string): string {
  return printable(text)
    .replace(/[\n\t]/g, " ")
    .replace(/[\uFFFE\uFFFF]/g, "\uFFFD");
}

/**
 * The JSON that the script reads. For each path, `stacks` holds how many marks it shares with the
 * path before, how many more it has, those marks, its samples, its weight and any weight before.
 */
export function scriptData(graph: Graph): string {
  const { frames, paths, phased, inverted, noise } = graph;
  const sorted = paths.toSorted(({ marks: a }, { marks: b }) => {
    const shared = sharedLength(a, b);
    return (a[shared] ?? -1) - (b[shared] ?? -1);
  });
  const stacks = sorted.map(({ marks, samples, weight, before = 0 }, index) => {
    const shared = sharedLength(sorted[index - 1]?.marks ?? [], marks);
    const weights = noise ? [weight, before].map((one) => Number(one.toPrecision(6))) : [weight];
    return [shared, marks.length - shared].concat(marks.slice(shared), samples, weights).join();
  });
  const rest = JSON.stringify({
    title: plain(graph.title),
    subtitle: plain(graph.subtitle),
    axisLabels: [false, true].map((one) => plain(axisLabel(graph, one))),
    legend: legendOf(graph),
    roles: MARKED_ROLES.map((role) => ({
      label: role && roleLabel(role),
      colour: roleColour(role),
    })),
    changes: noise && CHANGE_COLOURS,
    names: frames.map(({ name }) => plain(name)),
    libraries: frames.map(({ library }) => plain(library ?? "")),
    phased,
    inverted,
    noise,
  }).replace(
    /[<>&\uD800-\uDFFF]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  return `${rest.slice(0, -1)},"stacks":[${stacks.join()}]}`;
}

function sharedLength(a: readonly number[], b: readonly number[]): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}
