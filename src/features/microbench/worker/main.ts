/** The process that calls ggml: JSON lines in, JSON lines out. Any error ends it. */
import { createInterface } from "node:readline";
import { messageOf } from "../../../system/errors.ts";
import { sendMessage } from "../../../engines/embedded/protocol.ts";
import type { Request, Task } from "./protocol.ts";
import { Ggml, scoreOf } from "./ggml.ts";
import { attentionKernel, elementwiseKernel } from "./graph-kernels.ts";
import { Inputs } from "./inputs.ts";
import type { Kernel, Environment } from "./kernel.ts";
import { Arena } from "./memory.ts";
import { productKernel } from "./product-kernel.ts";
import { conversionKernel, dotKernel } from "./row-kernels.ts";
import { spinKernel, timeKernel } from "./timing.ts";

let env: Environment | null = null;
let kernel: Kernel | null = null;

function kernelFor(task: Task, open: Environment): Kernel {
  const { operation } = task;
  if (operation === "dequantise" || operation === "quantise") return conversionKernel(task, open);
  if (operation === "dot") return dotKernel(task, open);
  if (operation === "attention") return attentionKernel(task, open);
  return operation === "product" || operation === "experts"
    ? productKernel(task, open)
    : elementwiseKernel(task, operation, open);
}

function answer(request: Request): object {
  if (request.op === "score") return { score: scoreOf(request.paths) };
  if (request.op === "open") {
    const { paths, weights, threads, beyondCacheBytes, plainWeights } = request;
    const ggml = new Ggml(paths);
    const [inputs, arena] = [new Inputs(ggml, weights), new Arena()];
    env = { ggml, inputs, arena, threads, beyondCacheBytes, plainWeights };
    return ggml.facts();
  }
  if (!env) throw new Error("no library is open");
  if (request.op === "quantise")
    return { weights: env.inputs.weightsIn(request.format).toString("base64") };
  if (request.op !== "spin") {
    kernel?.release();
    kernel = kernelFor(request.task, env);
  }
  if (!kernel) throw new Error("no task is prepared");
  if (request.op === "check") return kernel.check();
  if (request.op === "time") return timeKernel(kernel);
  return request.op === "spin" ? spinKernel(kernel, request.seconds) : {};
}

try {
  for await (const line of createInterface({ input: process.stdin })) {
    sendMessage(answer(JSON.parse(line) as Request));
  }
} catch (error) {
  process.stderr.write(`error: ${messageOf(error)}\n`);
  process.exitCode = 1;
  process.stdin.destroy();
}
