import { profileRunOf } from "../../src/features/profile/stored-run.ts";
import { storedRun } from "../runs/stored.ts";

/** From lines such as `["main;f@libc.so.6", 5, { phase, thread, weight }]`. */
export function profileOf(lines, event = null) {
  const [indexes, frames, threads] = [new Map(), [], []];
  const indexOf = (text) => {
    const [name, library = null] = text.split("@");
    if (!indexes.has(text))
      indexes.set(text, frames.push({ name, library, known: !name.startsWith("[") }) - 1);
    return indexes.get(text);
  };
  const stacks = lines.map(([stack, samples, more = {}]) => {
    const { phase = null, thread = "all", weight = samples } = more;
    if (!threads.includes(thread)) threads.push(thread);
    const path = (Array.isArray(stack) ? stack : stack.split(";")).map(indexOf);
    return { frames: path, thread: threads.indexOf(thread), phase, samples, weight };
  });
  return { event, frames, threads, stacks, binaries: [], lostSamples: null };
}

export function runOf(profile, facts = {}) {
  const { hardware } = storedRun("bench");
  return profileRunOf({ subject: "subject", hardware, warnings: [], ...facts }, profile);
}

/** 1,000 samples, each of a millisecond. */
export const INFERENCE = profileOf(
  [
    ["main;decode;ggml_compute_forward_mul_mat;ggml_vec_dot_q4_K_q8_K@libggml-cpu.so", 600],
    ["main;decode;ggml_compute_forward_mul_mat", 20],
    ["main;decode;ggml_compute_forward_flash_attn_ext;ggml_vec_dot_f16", 150],
    ["main;decode;ggml_compute_forward_flash_attn_ext;memcpy", 50],
    ["main;llama_sampler_sample;memcpy", 80],
    ["main;ggml_barrier", 100, { thread: "worker" }],
  ].map(([stack, samples, more]) => [stack, samples, { ...more, weight: samples * 1e6 }]),
  "cpu-clock",
);

export const NASTY_NAMES = [
  "</script><script>alert(1)</script>",
  "]]><img src=x onerror=alert(1)>",
  "</metadata>&amp;<!--",
  "std::vector<a, b>::operator()(\"x\", 'y')",
  "tab\there \u0001\u001b[31m\uffff 🦙",
];
