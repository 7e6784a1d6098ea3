/** A profile as a run stores it. Names stay text, so that they can be redacted; numbers are packed. */
import * as v from "valibot";
import { InputError, messageOf } from "../../../system/errors.ts";
import type { Warning } from "../../../system/events.ts";
import { MIB } from "../../../system/units.ts";
import { MAX_STACK_FRAMES } from "../import/limits.ts";
import { NumberReader, NumberWriter } from "./packed-numbers.ts";
import {
  compareStacks,
  OTHER_STACKS,
  PHASE_CODES,
  type Profile,
  type ProfilePhase,
  sharedLength,
  type Weighted,
} from "./profile.ts";
import { thinProfile } from "./thin.ts";
import { maybeNumber, maybeText, texts } from "../../../system/schema.ts";

/** Leaves a quarter of the largest run that can be read to its other fields. */
const MAX_STORED_BYTES: number = 12 * MIB;
/** Stacks and sampled addresses together. An import gives under 1,700,000. */
const MAX_STORED_ITEMS = 4_000_000;
/** The quotes, comma and indentation around a name. */
const NAME_OVERHEAD_BYTES = 12;

export const storedProfile = v.object({
  event: maybeText,
  lostSamples: maybeNumber,
  /** Samples whose callers were dropped for the profile to fit. */
  thinnedSamples: v.number(),
  functions: texts,
  libraries: texts,
  threads: texts,
  binaries: v.array(v.object({ path: v.string(), buildId: maybeText })),
  /** Stacks and sampled addresses. `unpackProfile` reads them. */
  numbers: texts,
});
export type StoredProfile = v.InferOutput<typeof storedProfile>;

/** A command packs a profile and then draws it, and a second copy would double its memory. */
const unpacked = new WeakMap<StoredProfile, WeakRef<Profile>>();

/** Totals always survive. So does all else, unless `storageWarnings` says otherwise. */
export function packProfile(profile: Profile, maxBytes: number = MAX_STORED_BYTES): StoredProfile {
  let stored = pack(profile, 0);
  let most = profile.stacks.length;
  let mostLeaves = profile.frames.length;
  for (let size = sizeOf(stored); size > maxBytes && mostLeaves > 0; size = sizeOf(stored)) {
    const shrunk = (count: number): number => Math.floor(count * 0.8 * (maxBytes / size));
    // Time by function is worth more than the callers of light stacks.
    if (most > 1000) most = shrunk(most);
    else [most, mostLeaves] = [shrunk(most), shrunk(mostLeaves)];
    const thinned = thinProfile(profile, most, mostLeaves);
    stored = pack(thinned.profile, thinned.samples);
  }
  return stored;
}

export function storageWarnings({ thinnedSamples }: StoredProfile): Warning[] {
  if (thinnedSamples === 0) return [];
  const message = `The profile is too large to store whole. In the stored run, the ${thinnedSamples} samples of its lightest stacks are under ${OTHER_STACKS}, without their callers.`;
  return [{ id: "profile-thinned", message }];
}

function sizeOf({ functions, libraries, threads, numbers, binaries }: StoredProfile): number {
  const texts = [...functions, ...libraries, ...threads, ...numbers, JSON.stringify(binaries)];
  return Buffer.byteLength(JSON.stringify(texts)) + texts.length * NAME_OVERHEAD_BYTES;
}

function pack(profile: Profile, thinnedSamples: number): StoredProfile {
  const out = new NumberWriter();
  const weigh = ({ phase, samples, weight }: Weighted & { phase: ProfilePhase | null }): void => {
    out.write(PHASE_CODES.indexOf(phase));
    out.write(samples);
    out.write(weight);
  };
  const libraries = [...new Set(profile.frames.flatMap(({ library }) => library ?? []))];
  const codes = new Map([null, ...libraries].map((library, code) => [library, code]));
  for (const { library, known } of profile.frames)
    out.write(2 * (codes.get(library) ?? 0) + Number(known));

  // Each stack leaves out the frames that it shares with the one before.
  const stacks = profile.stacks.toSorted((a, b) => compareStacks(a.frames, b.frames));
  out.write(stacks.length);
  let before: readonly number[] = [];
  for (const { frames } of stacks) {
    const shared = sharedLength(before, frames);
    out.write(shared);
    out.write(frames.length - shared);
    for (let at = shared; at < frames.length; at++) out.write(frames[at] ?? 0);
    before = frames;
  }
  for (const stack of stacks) {
    out.write(stack.thread);
    weigh(stack);
  }

  const binaries = profile.binaries.map((binary) => ({
    ...binary,
    hits: binary.hits.toSorted((a, b) => a.offset - b.offset),
  }));
  for (const { hits } of binaries) {
    out.write(hits.length);
    let offset = 0;
    for (const hit of hits) {
      out.write(hit.offset - offset);
      out.write(hit.frame);
      weigh(hit);
      offset = hit.offset;
    }
  }
  const stored = {
    event: profile.event,
    lostSamples: profile.lostSamples,
    thinnedSamples,
    functions: profile.frames.map(({ name }) => name),
    libraries,
    threads: profile.threads,
    binaries: profile.binaries.map(({ path, buildId }) => ({ path, buildId })),
    numbers: out.pieces(),
  };
  unpacked.set(stored, new WeakRef({ ...profile, stacks, binaries }));
  return stored;
}

/** The profile that was packed, with its stacks and hits in another order. It may be shared. */
export function unpackProfile(stored: StoredProfile): Profile {
  try {
    const profile =
      unpacked.get(stored)?.deref() ?? unpack(stored, new NumberReader(stored.numbers));
    unpacked.set(stored, new WeakRef(profile));
    return profile;
  } catch (error) {
    const message = `The stacks of this stored profile are damaged: ${messageOf(error)}.`;
    throw new InputError("profile-damaged", message, "Record or import the profile again.");
  }
}

function unpack(stored: StoredProfile, input: NumberReader): Profile {
  const { event, lostSamples, functions, libraries, threads } = stored;
  const weighed = (): Weighted & { phase: ProfilePhase | null } => ({
    phase: PHASE_CODES[input.readBelow(PHASE_CODES.length)] ?? null,
    samples: input.read(),
    weight: input.read(),
  });
  let items = 0;
  const list = <T>(next: () => T): T[] => {
    const length = input.readBelow(MAX_STORED_ITEMS - items + 1);
    items += length;
    return Array.from({ length }, next);
  };

  const frames = functions.map((name) => {
    const code = input.readBelow(2 * (libraries.length + 1));
    return { name, library: libraries[(code >> 1) - 1] ?? null, known: code % 2 === 1 };
  });
  let room = 2 * MAX_STACK_FRAMES;
  let path: number[] = [];
  const stacks = list(() => {
    path = path.slice(0, input.readBelow(path.length + 1));
    for (let more = input.readBelow(room); more > 0; more--)
      path.push(input.readBelow(frames.length));
    room -= path.length;
    if (path.length === 0) throw new RangeError("one is empty");
    // A copy has no spare room at its end.
    return path.slice();
  }).map((path) => ({ frames: path, thread: input.readBelow(threads.length), ...weighed() }));

  const binaries = stored.binaries.map(({ path, buildId }) => {
    let offset = 0;
    const hits = list(() => {
      offset += input.read();
      return { offset, frame: input.readBelow(frames.length), ...weighed() };
    });
    return { path, buildId, hits };
  });
  return { event, frames, threads, stacks, binaries, lostSamples };
}
