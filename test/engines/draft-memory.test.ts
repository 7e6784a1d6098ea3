import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { LoadReportReader } from "../../src/engines/load-report.ts";
import { startServer } from "../../src/engines/llama/server.ts";
import { drafterBytes } from "../../src/model/drafters.ts";
import { estimateMemory } from "../../src/model/memory.ts";
import { totalBytes } from "../../src/model/model.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { MIB } from "../../src/system/units.ts";
import { servedUse, USUAL_PLAN } from "../model/engine-figures.ts";
import { TINY_SHAPES } from "../model/shapes.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { LIMITS, modelAt, tinyModel } from "./setup.ts";

const PLAN = { ...USUAL_PLAN, split: [], slots: 4, fewLogits: true };
const FLAGS = `-c ${PLAN.ctx} -np 4 --kv-unified -fa on -t 1 --device none`;

async function reportOf(bin, path, flags) {
  const argv = [join(bin, "llama-server"), "-m", path, ...`${FLAGS} ${flags}`.split(" ")];
  const dialect = { bufferVerbosity: "4" };
  const server = await startServer({ target: localTarget, argv, dialect, limits: LIMITS });
  onTestFinished(() => server.stop());
  return server.report().host;
}

test.for([
  ["9222", "f16"],
  ["v0.4.0", "q8_0"],
])("on %s, MTP heads add a context, as estimated", async ([name, type], context) => {
  const path = join(tempFolder(), "heads.gguf");
  await TINY_SHAPES.hybrid(path);
  const [bin, model] = [build(context, name), await modelAt(path)];
  const [plan, cache] = [{ ...PLAN, ctk: type, ctv: type }, `-ctk ${type} -ctv ${type}`];
  const plain = await reportOf(bin, path, cache);
  const real = await reportOf(bin, path, `${cache} --spec-type draft-mtp --spec-draft-n-max 5`);
  const { host } = estimateMemory(model, { ...plan, drafts: { length: 5, ownHeads: true } });

  expect(estimateMemory(model, plan).host.cacheBytes / plain.cacheBytes).toBeCloseTo(1, 1);
  expect(host.cacheBytes / real.cacheBytes).toBeCloseTo(1, 1);
  expect(host.weightsBytes / real.weightsBytes).toBeCloseTo(1, 1);
  expect(real.computeBytes / plain.computeBytes).toBeGreaterThan(1.5);
});

test("a compute buffer that either context reserves again counts once", () => {
  const reader = new LoadReportReader();
  const log = `llama_context: constructing llama_context
llama_kv_cache:        CPU KV buffer size =    32.00 MiB
sched_reserve:        CPU compute buffer size =    35.00 MiB
common_speculative_init_result: creating MTP draft context against the target model 'a.gguf'
llama_context: constructing llama_context
llama_kv_cache:        CPU KV buffer size =     8.00 MiB
sched_reserve:        CPU compute buffer size =    10.00 MiB
sched_reserve:        CPU compute buffer size =    10.00 MiB
sched_reserve:        CPU compute buffer size =    35.00 MiB`;
  for (const line of log.split("\n")) reader.add(line);
  expect(reader.report().host).toMatchObject({ cacheBytes: 40 * MIB, computeBytes: 45 * MIB });
});

test("a small drafter holds what v0.4.0 gives such a model, with an f16 cache", async (context) => {
  const drafter = await tinyModel({ layers: 8, vocabulary: 32768, sparse: true });
  const flags = `-c ${PLAN.ctx} -np 4 --kv-unified -fa on --fit off --no-repack`;
  const real = await servedUse(build(context, "v0.4.0"), drafter.summary.path, flags);
  const share =
    drafterBytes(await tinyModel(), drafter, { ...PLAN, ctk: "q4_0" }) / totalBytes(real);
  expect(share).toBeGreaterThan(0.97);
  expect(share).toBeLessThan(1.2);
});
