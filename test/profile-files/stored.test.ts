import fc from "fast-check";
import * as v from "valibot";
import { expect, test } from "vitest";
import {
  packProfile,
  storageWarnings,
  storedProfile,
  unpackProfile,
} from "../../src/features/profile/data/packed-profile.ts";
import { MAX_RUN_BYTES } from "../../src/runs/read.ts";
import { redact } from "../../src/runs/redact/redact.ts";
import { seededRandom } from "../../src/system/random.ts";
import { meaning, total } from "./support.ts";

const printed = (stored) => JSON.stringify({ profile: stored }, null, 2);

/** Its stacks share nothing, which is the worst case. */
function randomProfile(count, depth, functions) {
  const random = seededRandom(6);
  const pick = (below) => Math.floor(random() * below);
  const frames = Array.from({ length: functions }, (_, n) => ({
    name: `f${n}`,
    library: "a",
    known: true,
  }));
  const stacks = Array.from({ length: count }, (_, n) => ({
    frames: Array.from({ length: depth }, () => pick(functions)),
    thread: n % 2,
    phase: n % 3 ? "generation" : "prompt",
    samples: 1 + pick(9),
    weight: 1 + pick(1e6),
  }));
  return { event: "cycles", frames, threads: ["a 1", "a 2"], stacks, binaries: [], lostSamples: 0 };
}

function sums(profile, key) {
  const all = {};
  for (const stack of profile.stacks) all[key(stack)] = (all[key(stack)] ?? 0) + stack.weight;
  return all;
}

test("any profile comes back as it was", () => {
  const index = fc.nat(4);
  const counts = {
    phase: fc.constantFrom(null, "load", "prompt", "generation"),
    samples: fc.nat(),
    weight: fc.oneof(fc.maxSafeNat(), fc.double({ min: 0.001, max: 1e19, noNaN: true })),
  };
  const five = (item) => fc.array(item, { minLength: 5, maxLength: 5 });
  const hit = fc.record({ offset: fc.nat(), frame: index, ...counts });
  const profiles = fc.record({
    event: fc.option(fc.string()),
    lostSamples: fc.option(fc.nat()),
    frames: five(
      fc.record(
        { name: fc.string(), library: fc.option(fc.string()), known: fc.boolean() },
        { noNullPrototype: true },
      ),
    ),
    threads: five(fc.string()),
    stacks: fc.array(
      fc.record({ frames: fc.array(index, { minLength: 1 }), thread: index, ...counts }),
    ),
    binaries: fc.array(
      fc.record({ path: fc.string(), buildId: fc.option(fc.string()), hits: fc.array(hit) }),
    ),
  });
  const property = fc.property(profiles, (profile) => {
    const stored = v.parse(storedProfile, JSON.parse(JSON.stringify(packProfile(profile))));
    expect(meaning(unpackProfile(stored))).toEqual(meaning(profile));
    expect(unpackProfile(packProfile(profile))).toEqual(unpackProfile(stored));
  });
  fc.assert(property, { seed: 6 });
});

test("100,000 deep stacks fit in a run, and redaction leaves them whole", () => {
  const profile = randomProfile(100_000, 40, 5000);
  const stored = packProfile(profile);
  expect(printed(stored).length).toBeLessThan(MAX_RUN_BYTES * 0.76);
  expect(storageWarnings(stored)).toEqual([]);
  const back = unpackProfile(redact(stored, { home: "/home/ada", users: ["ada"], hosts: ["box"] }));
  expect([back.stacks.length, total(back.stacks, "weight")]).toEqual([
    100_000,
    total(profile.stacks, "weight"),
  ]);
});

test("one that is too large keeps its totals, its time by function and its heaviest stack", () => {
  const profile = randomProfile(5000, 40, 200);
  const stored = packProfile(profile, 100_000);
  const back = unpackProfile({ ...stored });
  expect(printed(stored).length).toBeLessThan(100_000);
  const place = (of) => (stack) =>
    [of.frames[stack.frames.at(-1)].name, stack.thread, stack.phase].join();
  expect(sums(back, place(back))).toEqual(sums(profile, place(profile)));
  const whole = back.stacks.filter((stack) => stack.frames.length === 40);
  const heaviest = (stacks) => Math.max(...stacks.map(({ weight }) => weight));
  expect(heaviest(whole)).toBe(heaviest(profile.stacks));
  expect(stored.thinnedSamples).toBe(total(profile.stacks) - total(whole));
  expect(storageWarnings(stored)[0].id).toBe("profile-thinned");
});

test("one with too many names keeps its totals", () => {
  const profile = randomProfile(5000, 2, 20_000);
  const stored = packProfile(profile, 20_000);
  expect(printed(stored).length).toBeLessThan(20_000);
  const place = (stack) => [stack.thread, stack.phase].join();
  expect(sums(unpackProfile({ ...stored }), place)).toEqual(sums(profile, place));
});

test("damage is refused", () => {
  const stored = packProfile(randomProfile(50, 5, 20));
  for (const change of [
    { numbers: [] },
    { numbers: [stored.numbers[0].slice(0, 99)] },
    { threads: [] },
    { functions: ["f"] },
  ])
    expect(() => unpackProfile({ ...stored, ...change })).toThrow(/damaged/);
});
