/** Compares what a variant computes on the model with the scalar variant's logits. */
import { join } from "node:path";
import type { Variant } from "../build/build.ts";
import type { Fault } from "../kind.ts";
import { type Faulty, type Generation, generate, greedy, type RunContext } from "../program.ts";
import { vocabularyOf } from "../weights/weights.ts";
import { withScratch } from "../../../system/target/scratch.ts";

/**
 * The largest error allowed in a logit, in standard deviations of that position's logits.
 * On the three trained models, the lab's x86 kernels reach 0.00015, and 0.9 with 8-bit weights.
 */
const TOLERANCE = { exact: 0.005, quantized: 2 } as const;

export interface Logits extends Generation {
  /** For each position that was run, a value for each token of the vocabulary. */
  rows: Float32Array[];
}

export async function logitsOf(
  context: RunContext,
  variant: Variant,
  tokens: number,
  limitMs: number,
): Promise<Logits | Faulty> {
  const { target, weights } = context;
  return withScratch(target, async (folder) => {
    const path = join(folder, "logits");
    const run = await generate(context, variant, [...greedy(tokens), "--logits", path], limitMs);
    if ("fault" in run) return run;
    const vocabulary = await vocabularyOf(target, weights);
    const [file] = await target.stat([path]);
    const bytes = await target.read(path, 0, file?.sizeBytes ?? 0);
    const values = new Float32Array(new Uint8Array(bytes).buffer);
    const rows = Array.from({ length: values.length / vocabulary }, (_, position) =>
      values.subarray(position * vocabulary, (position + 1) * vocabulary),
    );
    return { ...run, rows };
  });
}

/** How many tokens two texts share at their start. */
export function sharedTokens(a: Generation, b: Generation): number {
  const first = a.tokens.findIndex((token, index) => token !== b.tokens[index]);
  return first < 0 ? a.tokens.length : first;
}

/** The first logit that is too far off, if any is. */
export function logitFault(
  { weights, threads }: RunContext,
  quantized: boolean,
  own: Logits,
  reference: Logits,
): Fault | null {
  // Once a near tie has gone the other way, the two no longer have the same input.
  const positions = reference.prompt.length + sharedTokens(reference, own);
  for (const [position, expected] of reference.rows.slice(0, positions).entries()) {
    const actual = own.rows[position] ?? new Float32Array(0);
    const centre = meanOf(expected);
    const spread = Math.sqrt(meanOf(expected.map((value) => (value - centre) ** 2)));
    // GPT-2's logits share an offset near -100, which 8-bit weights move and the softmax ignores.
    const shift = quantized ? meanOf(actual) - centre : 0;
    const allowed = TOLERANCE[quantized ? "quantized" : "exact"] * spread;
    const token = expected.findIndex(
      (value, index) => !(Math.abs((actual[index] ?? NaN) - shift - value) <= allowed),
    );
    if (token < 0) continue;
    const [got, wanted] = [actual, expected].map((row) => row[token]?.toPrecision(6));
    const on = `${weights.name}${threads > 1 ? ` with ${threads} threads` : ""}`;
    const message = `It passes the test cases, but on ${on}, logit ${token} at position ${position} is ${got} where the scalar variant has ${wanted}.`;
    return { kind: "wrong", message };
  }
  return null;
}

function meanOf(values: Float32Array): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}
