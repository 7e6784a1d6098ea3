import { importFile } from "../../src/features/profile/import/import.ts";
import { localTarget } from "../../src/system/target/local.ts";

/** Imports text or bytes as they would come from a pipe, `size` bytes at a time. */
export function read(content, options = {}, size = 65_536) {
  const bytes = Buffer.from(content);
  async function* chunks() {
    for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
  }
  return importFile(localTarget, chunks(), options);
}

/** From each stack, as `a;b;c`, to the sum of one of its figures. */
export function folded(profile, figure = "samples") {
  const sums = {};
  for (const stack of profile.stacks) {
    const key = stack.frames.map((frame) => profile.frames[frame].name).join(";");
    sums[key] = (sums[key] ?? 0) + stack[figure];
  }
  return sums;
}

export const total = (items, figure = "samples") =>
  items.reduce((sum, item) => sum + item[figure], 0);
export const ids = ({ warnings }) => warnings.map(({ id }) => id);
export const values = ({ counters }) =>
  Object.fromEntries(counters.counters.map(({ name, value }) => [name, value]));

/** A profile in a form that does not depend on any order. */
export function meaning(profile) {
  const frame = (index) => profile.frames[index];
  const sorted = (items) => items.map((item) => JSON.stringify(item)).sort();
  return {
    event: profile.event,
    lostSamples: profile.lostSamples,
    stacks: sorted(
      profile.stacks.map(({ frames, thread, phase, samples, weight }) => [
        frames.map(frame),
        profile.threads[thread],
        phase,
        samples,
        weight,
      ]),
    ),
    hits: sorted(
      profile.binaries.flatMap(({ path, buildId, hits }) =>
        hits.map((hit) => [
          path,
          buildId,
          hit.offset,
          frame(hit.frame),
          hit.phase,
          hit.samples,
          hit.weight,
        ]),
      ),
    ),
  };
}
