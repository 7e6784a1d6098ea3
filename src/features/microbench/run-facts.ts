/** What a `microbench` run holds beside its samples. */
import type { Observed, Warning } from "../../system/events.ts";
import { formatBytes } from "../../system/units.ts";
import { someOf } from "../../system/wording.ts";
import { buildWarnings } from "../../engines/build-warnings.ts";
import type { EngineFacts } from "../../engines/engine.ts";
import { openEngine } from "../../engines/open.ts";
import type { Cpu } from "../../hardware/hardware.ts";
import { simdFromSystemInfo, unusedSimd } from "../../hardware/simd.ts";
import type { StoredBenchmark, MicrobenchRun } from "./record.ts";
import type { WorkerHost } from "./worker/client.ts";
import type { Library } from "./libraries/open.ts";
import type { Libraries } from "./libraries/locate.ts";
import { figureName } from "./benchmarks/names.ts";
import { matchFigures } from "../../runs/gate/match.ts";
import { storedRuns } from "../../runs/find.ts";
import { newRun } from "../../runs/save.ts";
import type { Subject } from "../../runs/gate/subjects.ts";
import { surveyMachine } from "../../measure/survey.ts";
import type { Plan, Selection } from "./plan.ts";
import { BEYOND_CACHE_BYTES } from "./rounds.ts";
import { kernelSubjects, microbenchKind } from "./kind.ts";
import { otherKind, type OtherRun } from "../../runs/kind.ts";

const MAX_OVERHEAD = 0.02;
const HISTORY = { runs: 10, searched: 300 } as const;

type Header = Omit<
  MicrobenchRun,
  "runs" | "threads" | "benchmarks" | "failed" | "race" | "earlier" | "profile"
>;

/** Looks at the machine and the builds, just before they are timed. */
export async function surveyedHeader(
  { host, builds, choice, filter, model, warnings: ofModel }: Selection,
  { selected, ...plan }: Plan,
  observed: Observed,
): Promise<Header> {
  const { hardware, warnings: seen } = await surveyMachine(host.target, observed);
  const engines = [];
  for (const build of builds) {
    const timed = selected.find(({ library }) => library.engine === build.id);
    engines.push(await engineFacts(host, build, timed?.library, hardware.cpu));
  }
  const warnings = [
    ...ofModel,
    ...seen.filter(({ id }) => id !== "gpu-in-use"),
    // Whoever names a variant knows what it leaves unused.
    ...(typeof choice === "string" ? engines.flatMap((one) => buildWarnings(one, [])) : []),
  ];
  for (const warning of warnings) observed.onEvent?.({ type: "warning", warning });
  const bits = selected
    .flatMap(({ library }) => library.facts?.formats ?? [])
    .map(({ name, blockBytes, blockSize }) => [name, (8 * blockBytes) / blockSize] as const);
  return {
    ...newRun("microbench"),
    status: "done",
    subject: `ggml kernels${filter ? ` (${filter})` : ""}${model ? ` of ${model.name}` : ""}`,
    hardware,
    model,
    engines,
    filter,
    ...plan,
    formats: [...new Map(bits)].map(([name, bitsPerWeight]) => ({ name, bitsPerWeight })),
    warnings,
  };
}

/** A llama-bench knows the build's version best. The instruction sets are the timed library's own. */
async function engineFacts(
  { target, signal }: WorkerHost,
  build: Libraries,
  library: Library | undefined,
  cpu: Cpu,
): Promise<EngineFacts> {
  const opened = build.isEngine
    ? await openEngine(target, build.id, { cpu, cached: true, signal }).catch(() => null)
    : null;
  signal?.throwIfAborted();
  const { version = null, commit = null, systemInfo = "" } = library?.facts ?? {};
  const whole = build.variants.every(({ paths }) => paths.base === paths.cpu);
  const facts: EngineFacts = opened?.engine.facts ?? {
    id: build.id,
    kind: whole ? "ik_llama.cpp" : "llama.cpp",
    version: version && `ggml ${version}`,
    commit,
    server: null,
    devices: null,
    simd: null,
    unusedSimd: null,
    debugBuild: false,
    settings: [],
  };
  if (systemInfo === "") return facts;
  return {
    ...facts,
    simd: simdFromSystemInfo(systemInfo),
    unusedSimd: cpu.simd && unusedSimd(cpu.simd, systemInfo),
  };
}

export function sampleWarnings(
  benchmarks: readonly StoredBenchmark[],
  cacheBytes: number | null,
): Warning[] {
  const warnings: Warning[] = [];
  const costly = benchmarks.filter(({ overhead }) => overhead > MAX_OVERHEAD);
  if (costly.length > 0) {
    const most = (100 * Math.max(...costly.map(({ overhead }) => overhead))).toFixed(1);
    const message = `The call itself takes up to ${most}% of the time of ${someOf(costly.map(figureName))}.`;
    warnings.push({ id: "call-overhead", message });
  }
  if (
    (cacheBytes ?? 0) > BEYOND_CACHE_BYTES.most &&
    benchmarks.some(({ place }) => place === "memory")
  ) {
    const message = `This CPU has ${formatBytes(cacheBytes ?? 0)} of cache. If one core can use over ${formatBytes(BEYOND_CACHE_BYTES.most)} of it, the sizes in memory are partly in the cache.`;
    warnings.push({ id: "large-cache", message });
  }
  return warnings;
}

/** Adds the baseline's samples and the earlier runs' medians, so that a page needs this run alone. */
export async function withHistory(
  run: MicrobenchRun,
  baseline: readonly Subject[],
): Promise<MicrobenchRun> {
  const keyOf = (one: StoredBenchmark): string =>
    JSON.stringify([one.engine, one.variant, figureName(one)]);
  const keys = new Set(run.benchmarks.map(keyOf));
  const past: { id: string; createdAt: string; medians: Map<string, number> }[] = [];
  let searched = 0;
  for await (const other of storedRuns<MicrobenchRun | OtherRun>([microbenchKind, otherKind])) {
    if (past.length === HISTORY.runs || ++searched > HISTORY.searched) break;
    if (other.kind !== "microbench" || other.threads !== run.threads) continue;
    if (other.hardware.cpu.name !== run.hardware.cpu.name) continue;
    if (other.hardware.system.target !== run.hardware.system.target) continue;
    const shared = other.benchmarks.filter((one) => keys.has(keyOf(one)));
    const medians = new Map(shared.map((one) => [keyOf(one), one.median]));
    if (medians.size > 0) past.unshift({ id: other.id, createdAt: other.createdAt, medians });
  }
  const subjects = kernelSubjects(run);
  const { matches } = matchFigures(baseline, subjects);
  const benchmarks = run.benchmarks.map((one) => {
    const library = run.libraries.findIndex(
      ({ engine, variant }) => engine === one.engine && variant === one.variant,
    );
    const match = matches.find(
      ({ other }) => other.subject === subjects[library] && other.figure.name === figureName(one),
    );
    return {
      ...one,
      baseSamples: match?.base.figure.samples ?? null,
      history: past.map(({ medians }) => medians.get(keyOf(one)) ?? null),
    };
  });
  return { ...run, benchmarks, earlier: past.map(({ id, createdAt }) => ({ id, createdAt })) };
}
