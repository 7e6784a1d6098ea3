import type { Sighting } from "./sighting.ts";

type Likeness = (known: Sighting, seen: Sighting) => boolean;

/** Surest first. The last pairs off whatever is left of one vendor, in order. */
const LIKENESSES: readonly Likeness[] = [
  (known, seen) => known.pciAddress !== null && known.pciAddress === seen.pciAddress,
  (known, seen) => known.deviceId !== null && known.deviceId === seen.deviceId,
  (known, seen) => !!known.name && !!seen.name && seen.name.startsWith(known.name),
  (known, seen) => known.unified !== null && known.unified === seen.unified,
  (known, seen) => !differ(known.unified, seen.unified),
];

/**
 * Joins the lists of several probes, most trusted first, into one entry for each GPU. A probe
 * lists a device once, so two identical cards stay two.
 */
export function mergeSightings(lists: readonly (readonly Sighting[])[]): Sighting[] {
  return lists.reduce<Sighting[]>(mergeList, []);
}

function mergeList(merged: readonly Sighting[], list: readonly Sighting[]): Sighting[] {
  const partners = new Map<Sighting, Sighting>();
  const unmatched = new Set(list);
  for (const alike of LIKENESSES) {
    for (const seen of unmatched) {
      const partner = merged.find(
        (known) => !partners.has(known) && compatible(known, seen) && alike(known, seen),
      );
      if (partner === undefined) continue;
      partners.set(partner, seen);
      unmatched.delete(seen);
    }
  }
  return [...merged.map((known) => fillGaps(known, partners.get(known))), ...unmatched];
}

function compatible(known: Sighting, seen: Sighting): boolean {
  if (known.vendor !== seen.vendor) return false;
  if (known.pciAddress !== null && seen.pciAddress !== null) {
    return known.pciAddress === seen.pciAddress;
  }
  return !differ(known.deviceId, seen.deviceId);
}

function differ<Value>(one: Value | null, other: Value | null): boolean {
  return one !== null && other !== null && one !== other;
}

function fillGaps(known: Sighting, seen: Sighting | undefined): Sighting {
  const facts = Object.entries(known).filter(([, value]) => value !== null);
  return seen ? { ...seen, ...Object.fromEntries(facts) } : known;
}
