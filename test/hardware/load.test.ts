import { expect, test } from "vitest";
import { busyCpus } from "../../src/hardware/load.ts";

test.for([
  [300, 500, 3],
  [0, 800, 0],
  [0, 0, null],
  [-50, 800, null],
])("%i ms busy and %i ms idle on 8 CPUs is %s", async ([busyMs, idleMs, expected]) => {
  const readings = [
    { logicalCpus: 8, cpuBusyMs: 1000, cpuIdleMs: 1000 },
    { logicalCpus: 8, cpuBusyMs: 1000 + busyMs, cpuIdleMs: 1000 + idleMs },
  ];
  expect(await busyCpus({ system: async () => readings.shift() }, 1)).toBe(expected);
});
