import type { Profile } from "../../src/features/profile/data/profile.ts";

const FUNCTIONS = 5000;
const LEAVES: readonly string[] = ["ggml_vec_dot_q4_K_q8_K", "ggml_barrier", "memcpy", "rope_yarn"];

/**
 * Distinct stacks of 10 to 29 frames. The first six spell the stack's number, so each tenth of a
 * branch is a branch again. The frames after them seldom repeat, which is the costly case.
 */
export function manyStacks(count: number): Profile {
  const names = [
    ...Array.from(
      { length: FUNCTIONS },
      (_, index) => `engine::module_${index % 50}::step_${index}`,
    ),
    ...LEAVES,
  ];
  const stacks = Array.from({ length: count }, (_, index) => {
    const digits = Array.from(
      String(index).padStart(6, "0"),
      (digit, place) => 10 * place + Number(digit),
    );
    const rest = Array.from(
      { length: 3 + (index % 20) },
      (_, depth) => 60 + ((index * 7919 + depth * 104_729) % (FUNCTIONS - 60)),
    );
    const samples = 1 + (index % 3);
    const frames = [...digits, ...rest, FUNCTIONS + (index % LEAVES.length)];
    return { frames, thread: 0, phase: null, samples, weight: samples };
  });
  const frames = names.map((name) => ({ name, library: null, known: true }));
  return { event: null, frames, threads: ["all"], stacks, binaries: [], lostSamples: null };
}
