import { gzipSync } from "node:zlib";
import { Profile as Pprof, StringTable } from "pprof-format";
import { type Profile, weighsSamples, weighsTime } from "../data/profile.ts";
import { stackRoles } from "../analysis/roles.ts";

/** Gzipped. Each sample is tagged with its thread, phase and role, for `-tagfocus` and `-tags`. */
export function pprofBytes(profile: Profile): Uint8Array {
  const { frames, stacks, threads } = profile;
  const stringTable = new StringTable();
  const text = (value: string): number => stringTable.dedup(value);
  const libraries = [...new Set(frames.map(({ library }) => library))];
  const roles = stackRoles(profile);
  const counted = weighsSamples(profile) && stacks.every(({ weight }) => Number.isInteger(weight));
  const [event, unit] = [profile.event ?? "weight", weighsTime(profile) ? "nanoseconds" : "count"];
  const encoded = new Pprof({
    stringTable,
    // pprof shows the last type unless told otherwise.
    sampleType: [
      { type: text("samples"), unit: text("count") },
      ...(counted ? [] : [{ type: text(event), unit: text(unit) }]),
    ],
    // An id of 0 means none. `hasFunctions` keeps pprof from looking for the files.
    mapping: libraries.map((name, index) => ({
      id: index + 1,
      filename: text(name ?? "unknown"),
      hasFunctions: true,
    })),
    // Without a `systemName`, pprof leaves the arguments on a name, so overloads stay apart.
    function: frames.map(({ name }, index) => ({ id: index + 1, name: text(name) })),
    location: frames.map(({ library }, index) => ({
      id: index + 1,
      mappingId: libraries.indexOf(library) + 1,
      line: [{ functionId: index + 1 }],
    })),
    sample: stacks.map(({ frames: path, samples, weight, thread, phase }, index) => ({
      locationId: path.map((frame) => frame + 1).reverse(),
      value: (counted ? [samples] : [samples, weight]).map(Math.round),
      label: Object.entries({ thread: threads[thread], phase, role: roles[index] }).flatMap(
        ([key, value]) => (value ? { key: text(key), str: text(value) } : []),
      ),
    })),
  }).encode();
  return gzipSync(encoded);
}
