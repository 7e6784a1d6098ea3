/** The kernels that work on one long row, called through ggml's own table of formats. */
import { elementsOf, SEED_ELEMENTS, type Task, type CheckResult } from "./protocol.ts";
import { ROW_ELEMENTS } from "./inputs.ts";
import { copiesOf, cycle, type Environment, type Kernel, UNWRITTEN } from "./kernel.ts";
import { bytesIn, type Region } from "./memory.ts";
import { dotMismatch, roundTrip } from "./references.ts";

type Pair = [Region, Region];

/** `to_float` or `from_float`. */
export function conversionKernel(task: Task, env: Environment): Kernel {
  const { ggml, inputs } = env;
  const { format } = task;
  const [size, packing] = [elementsOf(task.shape), task.operation === "quantise"];
  const seed = packing ? bytesIn(inputs.weights) : inputs.weightsIn(format);
  const resultBytes = packing ? ggml.rowBytes(format, SEED_ELEMENTS) : 4 * SEED_ELEMENTS;
  const { copies, first, facts } = layOut(task, env, [seed, resultBytes]);
  const convert = ggml.rowFunction(format, packing ? "fromFloat" : "toFloat");
  const next = cycle(copies);
  const run = (pair: Pair, n: number): void => convert(pair[0].pointer, pair[1].pointer, n);
  return {
    ...facts,
    call: () => run(next(), size),
    callEmpty: () => run(first, 0),
    check(): CheckResult {
      run(first, size);
      const output = first[1].bytes;
      // The input repeats, so the output must equal itself moved by one seed.
      if (!output.subarray(resultBytes).equals(output.subarray(0, output.length - resultBytes))) {
        return { wrong: "equal blocks gave unequal results" };
      }
      const result = output.subarray(0, resultBytes);
      return roundTrip(format, inputs.weights, inputs.decode(packing ? format : "f32", result));
    },
  };
}

export function dotKernel(task: Task, env: Environment): Kernel {
  const { ggml, inputs } = env;
  const { format } = task;
  const size = elementsOf(task.shape);
  const partner = ggml.traits(ggml.traits(format).vecDotType).name;
  const seeds: [Buffer, Buffer] = [inputs.weightsIn(format), inputs.activationsIn(partner)];
  const { copies, first, facts, spare } = layOut(task, env, seeds);
  const dot = ggml.dotFunction(format);
  const next = cycle(copies);
  const run = (pair: Pair, n: number): void =>
    dot(n, spare.pointer, 0, pair[0].pointer, 0, pair[1].pointer, 0, 1);
  const sum = (start: number, length: number): number => {
    const from = ({ pointer, bytes }: Region, name: string): Region => {
      return { bytes, pointer: pointer + BigInt(ggml.rowBytes(name, start)) };
    };
    spare.bytes.fill(UNWRITTEN);
    run([from(first[0], format), from(first[1], partner)], length);
    return spare.bytes.readFloatLE();
  };
  return {
    ...facts,
    call: () => run(next(), size),
    callEmpty: () => run(first, 0),
    check(): CheckResult {
      const weights = inputs.decode(format, seeds[0]);
      const mismatch = (got: number, start: number, length: number): string | null =>
        dotMismatch(got, [weights, start], [inputs.activations, start], length);
      // One sum may be right by chance, so each row is checked too.
      let wrong = mismatch(sum(0, size) / (size / SEED_ELEMENTS), 0, SEED_ELEMENTS);
      for (let start = 0; start < SEED_ELEMENTS; start += ROW_ELEMENTS) {
        wrong ??= mismatch(sum(start, ROW_ELEMENTS), start, ROW_ELEMENTS);
      }
      return wrong ? { wrong } : roundTrip(format, inputs.weights, weights);
    },
  };
}

/** Tiles each operand's seed to the task's size. An output is given by its bytes for one seed. */
function layOut(
  task: Task,
  env: Environment,
  operands: [Buffer, Buffer | number],
): {
  copies: Pair[];
  first: Pair;
  spare: Region;
  facts: Omit<Kernel, "call" | "callEmpty" | "check">;
} {
  const tiles = elementsOf(task.shape) / SEED_ELEMENTS;
  const lengths = operands.map((one) => tiles * (typeof one === "number" ? one : one.length));
  const bytes = lengths.reduce((sum, length) => sum + length);
  const count = copiesOf(task, bytes, env);
  const [spare, ...regions] = env.arena.allocate([
    4,
    ...Array.from({ length: count }, () => lengths).flat(),
  ]);
  regions.forEach((region, index) => {
    const seed = operands[index % 2];
    region.bytes.fill(seed instanceof Buffer ? seed : UNWRITTEN);
  });
  const copies = Array.from(
    { length: count },
    (_, at) => regions.slice(2 * at, 2 * at + 2) as Pair,
  );
  const facts = { repeats: 1, bytes, layout: null, release: (): void => {} };
  return { copies, first: copies[0] as Pair, spare: spare as Region, facts };
}
