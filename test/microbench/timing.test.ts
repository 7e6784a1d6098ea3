import { afterEach, expect, test, vi } from "vitest";
import { timeKernel } from "../../src/features/microbench/worker/timing.ts";

afterEach(() => vi.restoreAllMocks());

/** A kernel on a clock of its own, which loses the CPU for 20 ms in one of its calls. */
function sample(callNs, interrupted) {
  let [wallNs, cpuNs, calls] = [0, 0, 0];
  vi.spyOn(process.hrtime, "bigint").mockImplementation(() => BigInt(wallNs));
  vi.spyOn(process, "cpuUsage").mockImplementation(({ user } = { user: 0 }) => {
    return { user: cpuNs / 1e3 - user, system: 0 };
  });
  const work = (ns) => ([wallNs, cpuNs] = [wallNs + ns, cpuNs + ns]);
  const call = () => {
    work(callNs);
    if (calls++ === interrupted) wallNs += 20e6;
  };
  return timeKernel({ call, callEmpty: () => work(100), repeats: 1, bytes: 1, layout: null });
}

test.for([20e3, 3e6])("no one interruption moves the sample of a call of %d ns", (callNs) => {
  for (let interrupted = 0; interrupted < 400; interrupted += 1 + (interrupted >> 3)) {
    expect(sample(callNs, interrupted)).toMatchObject({
      nanoseconds: callNs,
      overheadNanoseconds: 100,
    });
    vi.restoreAllMocks();
  }
});

test("a long call is made once", () => {
  expect(sample(30e6, -1)).toMatchObject({ nanoseconds: 30e6, iterations: 1 });
});
