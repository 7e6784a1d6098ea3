import fc from "fast-check";
import { expect, test } from "vitest";
import { automaticThreads, threadCandidates } from "../../src/hardware/threads.ts";

function cpu(tiers, usableThreads) {
  const coreKinds = Object.entries(tiers).map(([name, cores]) => ({ name, cores }));
  const physicalCores = coreKinds.reduce((sum, { cores }) => sum + cores, 0) || null;
  return { coreKinds, physicalCores, usableThreads };
}

test.for([
  [{ uniform: 1 }, 1, [1]],
  [{ uniform: 2 }, 2, [2, 1]],
  [{ uniform: 8 }, 16, [8, 16, 6, 4, 7]],
  [{ uniform: 64 }, 4, [4, 3, 2]],
  [{ performance: 8, efficiency: 16 }, 32, [8, 24, 32, 6, 4, 7]],
  [{ prime: 1, performance: 3, efficiency: 4 }, 8, [4, 1, 8, 3, 2]],
  [{}, 8, [8, 6, 4, 7]],
])("%o with %i usable threads tries %j", ([tiers, usable, expected]) => {
  expect(threadCandidates(cpu(tiers, usable))).toEqual(expected);
});

test("candidates are distinct, usable, and start with the automatic count", () => {
  const count = fc.integer({ min: 1, max: 256 });
  fc.assert(
    fc.property(count, count, count, (performance, efficiency, usable) => {
      const chip = cpu({ performance, efficiency }, usable);
      const candidates = threadCandidates(chip);
      expect(candidates[0]).toBe(automaticThreads(chip));
      expect(new Set(candidates).size).toBe(candidates.length);
      expect(candidates.filter((threads) => threads < 1 || threads > usable)).toEqual([]);
    }),
  );
});
