import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, vi } from "vitest";
import { buildLab } from "../../../src/features/lab/build/build.ts";
import { initLab, openLab } from "../../../src/features/lab/sources/folder.ts";
import { writeWeights } from "../../../src/features/lab/weights/file.ts";
import { bytesOf, transposedPieces } from "../../../src/model/demo/safetensors.ts";
import { normal, seededRandom } from "../../../src/system/random.ts";
import { localTarget } from "../../../src/system/target/local.ts";
import { tempFolder } from "../../support/folders.ts";
import { referenceLogits } from "./reference.ts";

/** No size is a multiple of a vector or of a block, so every loop's tail is run. */
export const ODD = { context: 48, embedding: 102, heads: 2, layers: 2 };
const ODD_PROMPT = "Each loop has a tail, and they all run.";

/** A new lab with the odd model in it, for one test file. */
export function useLab() {
  const folder = tempFolder();
  const lab = { folder, model: join(folder, "odd.bin") };
  beforeAll(async () => {
    vi.stubEnv("LLAMATACH_HOME", tempFolder());
    await initLab(folder);
    const tensors = await writeOddModel(lab.model);
    const config = { n_embd: ODD.embedding, n_head: ODD.heads, n_layer: ODD.layers };
    const model = {
      config: { ...config, layer_norm_epsilon: 1e-5 },
      tensor: (name) => tensors.get(name),
    };
    lab.expected = await referenceLogits(model, [...Buffer.from(ODD_PROMPT)]);
  });
  afterAll(() => void vi.unstubAllEnvs());
  return lab;
}

async function writeOddModel(path) {
  const [random, tensors] = [seededRandom(7), new Map()];
  const bytes = Array.from({ length: 256 }, (_, byte) => Uint8Array.of(byte));
  await writeWeights(path, {
    ...ODD,
    epsilon: 1e-5,
    tokens: [...bytes, Buffer.from("<|endoftext|>")],
    tensor({ name, role, count }) {
      const values = new Float32Array(count).map(() => +(role === "gain") + 0.1 * normal(random));
      const inputs = ODD.embedding * (name.includes("mlp.c_proj") ? 4 : 1);
      const shape = role === "matrix" ? [inputs, count / inputs] : [count];
      tensors.set(name, { shape, read: async () => values });
      return role === "matrix" ? transposedPieces(tensors.get(name)) : [bytesOf(values)];
    },
  });
  return tensors;
}

/** The path of a variant's binary; `null` if this machine cannot have it. */
export async function built({ folder }, name, request = {}, target = localTarget) {
  const lab = await openLab(folder);
  const [variant] = (await buildLab(target, lab, { ...request, variants: [name] }, {})).variants;
  expect(variant?.fault ?? null).toBeNull();
  if (name !== "gpt2_user") expect(variant?.compilerWarnings ?? null).toBeNull();
  return variant?.path ?? null;
}

export function run([program, ...args]) {
  return spawnSync(program, args, { encoding: "utf8", timeout: 120_000 });
}

export function jsonOf(argv) {
  const { stdout, stderr } = run([...argv, "--json"]);
  expect(stderr).toBe("");
  return JSON.parse(stdout);
}

/** The prompt's tokens, and the logits after each. */
export function logitsOf(argv, model, prompt) {
  const path = join(tempFolder(), "logits");
  const flags = ["--model", model, "--matmul-threads", "3", "-n", "1", "--logits", path];
  const tokens = jsonOf([...argv, ...flags, prompt]).prompt;
  const all = new Float32Array(new Uint8Array(readFileSync(path)).buffer);
  const size = all.length / tokens.length;
  return { tokens, rows: tokens.map((_, t) => all.subarray(t * size, (t + 1) * size)) };
}

/** NaN if any value is. */
export function largestError(rows, expected) {
  expect(rows.map((row) => row.length)).toEqual(expected.map((row) => row.length));
  const inRow = (row, t) =>
    row.reduce((top, x, i) => Math.max(top, Math.abs(x - expected[t][i])), 0);
  return Math.max(...rows.map(inRow));
}

/** The odd model's logits have a deviation of 1. Floats err by 3e-6 there, and 8 bits by 0.08. */
export function expectRight(argv, { model, expected }) {
  const checked = jsonOf([...argv, "--check"]);
  expect(checked).toMatchObject({ correct: true, quantized: checked.kernel.endsWith("_q8") });
  const error = largestError(logitsOf(argv, model, ODD_PROMPT).rows, expected);
  expect(error).toBeLessThan(checked.quantized ? 0.15 : 2e-5);
}
