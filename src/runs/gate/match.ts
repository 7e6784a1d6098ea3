/** Decides which figure of one run is compared with which of another. */
import type { Figure } from "../../measure/stats/figure.ts";
import { factOf, type Subject } from "./subjects.ts";

export interface Entry {
  subject: Subject;
  figure: Figure;
  /** The figure's name, numbered if the run has several of it. */
  label: string;
}

export interface Match {
  name: string;
  base: Entry;
  other: Entry;
}

export interface Matching {
  matches: Match[];
  /** The labels that found no partner. */
  onlyBase: string[];
  onlyOther: string[];
}

/** Figures of one name and direction: the same setup first, and the rest in their order. */
export function matchFigures(base: readonly Subject[], other: readonly Subject[]): Matching {
  const [bases, others] = [groupsOf(base), groupsOf(other)];
  const baseGroups = oneView(bases, others);
  const otherGroups = oneView(others, baseGroups);
  const matches = [...otherGroups].flatMap(([key, others]) =>
    matchGroup(baseGroups.get(key) ?? [], others),
  );
  const left = (groups: Map<string, Entry[]>, side: "base" | "other"): string[] => {
    const used = new Set(matches.map((match) => match[side]));
    return [...groups.values()].flat().flatMap((entry) => (used.has(entry) ? [] : entry.label));
  };
  return { matches, onlyBase: left(baseGroups, "base"), onlyOther: left(otherGroups, "other") };
}

/** Each later subject of one run against its first. */
export function matchWithFirst(subjects: readonly Subject[]): Match[] {
  return [...groupsOf(subjects).values()].flatMap(([base, ...others]) =>
    others.flatMap((other) => {
      if (!base || base.subject !== subjects[0]) return [];
      return { name: subjects.length > 2 ? other.label : other.figure.name, base, other };
    }),
  );
}

/** Of one thing that was timed in several ways, keeps the way that the other side shares. */
function oneView(own: Map<string, Entry[]>, theirs: Map<string, Entry[]>): Map<string, Entry[]> {
  const instrument = ({ subject }: Entry): string | null => factOf(subject, "instrument");
  return new Map(
    [...own].map(([key, entries]) => {
      if (!entries[0]?.subject.isView) return [key, entries];
      const shared = theirs.get(key)?.map(instrument);
      const kept = entries.find((entry) => shared?.includes(instrument(entry))) ?? entries[0];
      return [key, [{ ...kept, label: kept.figure.name }]];
    }),
  );
}

function matchGroup(bases: readonly Entry[], others: readonly Entry[]): Match[] {
  const pair = (base: Entry, other: Entry): Match => {
    return { name: others.length > 1 ? other.label : base.label, base, other };
  };
  const free = bases.map((entry) => ({ entry, setup: setupOf(entry) }));
  const sameSetup = others.map((other) => {
    const setup = setupOf(other);
    const at = free.findIndex((base) => base.setup === setup);
    return at < 0 ? undefined : free.splice(at, 1)[0]?.entry;
  });
  const [firstBase, firstOther] = [bases[0], others[0]];
  if (firstBase && bases.length === 1) return others.map((other) => pair(firstBase, other));
  if (firstOther && others.length === 1 && !sameSetup[0]) {
    return bases.map((base) => pair(base, firstOther));
  }
  return others.flatMap((other, index) => {
    const base =
      sameSetup[index] ?? (bases.length === others.length ? free.shift()?.entry : undefined);
    return base ? pair(base, other) : [];
  });
}

/** A sweep's settings, a command, or a build's place among several. */
function setupOf({ subject }: Entry): string {
  const own = subject.facts.filter(({ topic, name }) => {
    return topic === "settings" || topic === "model" || name === "command";
  });
  return JSON.stringify(own.map(({ value }) => value));
}

function groupsOf(subjects: readonly Subject[]): Map<string, Entry[]> {
  const groups = new Map<string, Entry[]>();
  for (const subject of subjects) {
    for (const figure of subject.figures) {
      const key = JSON.stringify([figure.name, figure.unit, figure.better]);
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key)?.push({ subject, figure, label: figure.name });
    }
  }
  for (const entries of groups.values()) {
    if (entries.length > 1) {
      entries.forEach(
        (entry, index) => (entry.label += ` ${entry.subject.label ?? `#${index + 1}`}`),
      );
    }
  }
  return groups;
}
