/** A profile's time by role, function, thread and library, and its call tree. */

import { counted, grouped, percent } from "../../../system/wording.ts";
import { type NamedCall, callTree } from "../analysis/paths.ts";
import type { Analysis, Hotspot, Share } from "../analysis/hotspots.ts";
import type { Profile } from "../data/profile.ts";
import { type Role, roleLabel } from "../analysis/roles.ts";
import type { Listing, Shares, Table } from "../../../report/document/document.ts";
import { clip } from "../../../report/layout.ts";
import { roleColour } from "./colours.ts";

/** The share of the time below which a call is left out of a tree. */
const LEAST_CALL = 0.01;

/** One phase, or all the samples. */
export interface Column {
  heading: string;
  roles: Analysis["roles"];
}

export interface RoleOptions {
  /** More roles than this are summed in a last row. */
  most?: number;
  /** Adds a bar of text for the first column, for a terminal. */
  bars?: boolean;
}

const BAR_LENGTH = 20;
/** Templates can run to pages. The flamegraph and the JSON have the whole name. */
export const LONGEST_NAME = 160;
/** Deeper calls are not indented further, so that their names stay in sight. */
const DEEPEST_INDENT = 20;

/** In the order of the first column. */
export function roleTable(
  columns: readonly Column[],
  { most = Infinity, bars }: RoleOptions = {},
): Table {
  const all = [...new Set(columns.flatMap(({ roles }) => roles.map(({ name }) => name)))];
  const shown = all.length > most ? all.slice(0, most - 1) : all;
  const row = (label: string, chosen: readonly (Role | null)[]): Table["rows"][number] => {
    const shares = columns.map(({ roles }) =>
      sumOfShares(roles.filter(({ name }) => chosen.includes(name))),
    );
    const bar = shares[0] ?? 0;
    const figures = shares.map((share) => (share > 0 ? percent(share) : "-"));
    return {
      cells: [label, ...figures, ...(bars ? ["█".repeat(Math.round(bar * BAR_LENGTH))] : [])],
      bar,
    };
  };
  const rest = all.slice(shown.length);
  return {
    type: "table",
    heading: ["Role", ...columns.map(({ heading }) => heading), ...(bars ? [""] : [])],
    align: `l${"r".repeat(columns.length)}${bars ? "l" : ""}`,
    rows: [
      ...shown.map((role) => row(roleLabel(role), [role])),
      ...(rest.length > 0 ? [row(counted(rest.length, "other"), rest)] : []),
    ],
  };
}

export function roleShares(columns: readonly Column[], measure: string): Shares {
  const roles = [...new Set(columns.flatMap((column) => column.roles.map(({ name }) => name)))];
  return {
    type: "shares",
    title: "Time by role",
    caption: "A sample has the role of its innermost known function, as its callers use it.",
    axisLabel: `Share of ${measure}`,
    classes: roles.map((role) => ({ label: roleLabel(role), colour: roleColour(role) })),
    rows: columns.map((column) => ({
      label: column.heading,
      shares: roles.map((role) => column.roles.find(({ name }) => name === role)?.share ?? 0),
    })),
  };
}

/** `hotspots` are in the order of self time. */
export function functionTable(
  hotspots: readonly Hotspot[],
  by: "self" | "total",
  most: number,
  libraries: boolean = false,
): Table {
  const sorted = by === "self" ? hotspots : hotspots.toSorted((a, b) => b.total - a.total);
  const shown = sorted.slice(0, most).filter((one) => one[by] > 0);
  const named = libraries && shown.some(({ library }) => library !== null);
  return {
    type: "table",
    heading: [
      by === "self" ? "Function" : "Function, by total",
      "Self",
      "Total",
      "Role",
      ...(named ? ["Library"] : []),
    ],
    align: named ? "srrll" : "srrl",
    rows: shown.map((one) => ({
      cells: [
        clip(one.name, LONGEST_NAME),
        percent(one.self),
        percent(one.total),
        one.role ? roleLabel(one.role) : "-",
        ...(named ? [one.library ?? "-"] : []),
      ],
      bar: one[by],
    })),
  };
}

export function shareTable(
  noun: string,
  shares: readonly Share<string | null>[],
  most: number,
): Table {
  const rest = shares.length > most + 1 ? shares.slice(most) : [];
  const others = {
    name: counted(rest.length, "other"),
    share: sumOfShares(rest),
    samples: rest.reduce((sum, { samples }) => sum + samples, 0),
  };
  return {
    type: "table",
    heading: [noun, "Share", "Samples"],
    align: "srr",
    rows: (rest.length > 0 ? [...shares.slice(0, most), others] : shares).map(
      ({ name, share, samples }) => ({
        cells: [name ?? "Not named", percent(share), grouped(samples)],
        bar: share,
      }),
    ),
  };
}

/** A call that is its caller's only one stays in the same column, marked by an arrow. */
export function treeListing(profile: Profile, inverted: boolean = false): Listing {
  const linesOf = (call: NamedCall, level: number, only: boolean): Listing["lines"] => {
    const figures = [call.total, call.self].map((share) =>
      (share > 0 ? percent(share) : "-").padStart(6),
    );
    const indent = "  ".repeat(Math.min(level, DEEPEST_INDENT));
    const text = `${figures.join(" ")}  ${indent}${only ? "↳" : "•"} ${clip(call.name, LONGEST_NAME)}`;
    const one = call.callees.length === 1;
    return [
      { text, heat: call.total },
      ...call.callees.flatMap((callee) => linesOf(callee, one ? level : level + 1, one)),
    ];
  };
  return {
    type: "listing",
    heading: ` Total   Self  ${inverted ? "Callers" : "Calls"} of ${100 * LEAST_CALL}% or more; ↳ follows on from the line above`,
    lines: callTree(profile, { least: LEAST_CALL, inverted }).flatMap((root) =>
      linesOf(root, 0, false),
    ),
  };
}

function sumOfShares(parts: readonly { share: number }[]): number {
  return parts.reduce((sum, { share }) => sum + share, 0);
}
