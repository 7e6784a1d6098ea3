/** A run of `microbench` as other commands read it. */
import type { Figure } from "../../measure/stats/figure.ts";
import { facts, type Subject, subjectOn } from "../../runs/gate/subjects.ts";
import { type RunKind, baselineProblem } from "../../runs/kind.ts";
import { someOf } from "../../system/wording.ts";
import { figureName } from "./benchmarks/names.ts";
import { type MicrobenchRun, microbenchRun } from "./record.ts";

export const microbenchKind: RunKind<MicrobenchRun> = {
  name: "microbench",
  schema: microbenchRun,
  problem: (run) =>
    baselineProblem(
      run,
      run.benchmarks.some((one) => one.baseSamples?.length),
    ),
  subjects: kernelSubjects,
  failures({ libraries, failed }) {
    const lost = [
      ...libraries.flatMap(({ variant, failure }) => (failure ? `the library ${variant}` : [])),
      ...failed.map(({ name }) => name),
    ];
    return lost.length > 0 ? [{ id: "engine-failed", message: `${someOf(lost)} failed.` }] : [];
  },
};

export function kernelSubjects(run: MicrobenchRun): Subject[] {
  return run.libraries.map(({ engine, variant }) => {
    const build = run.engines.find(({ id }) => id === engine);
    const own = run.benchmarks.filter((one) => one.engine === engine && one.variant === variant);
    const subject = subjectOn(run.hardware, own.map(kernelFigure), [
      ...facts("build", {
        engine: build?.kind,
        version: build?.version,
        commit: build?.commit,
        SIMD: run.libraries.length === 1 ? build?.simd && (build.simd.join(" ") || "none") : null,
      }),
      ...facts("settings", { variant, "--threads": run.threads }),
    ]);
    return { ...subject, isKernels: true, label: run.engines.length === 1 ? variant : undefined };
  });
}

function kernelFigure(benchmark: MicrobenchRun["benchmarks"][number]): Figure {
  const { median, variance, low, high, samples, remeasured } = benchmark;
  const summary = { median, variance, low, high, samples };
  return {
    name: figureName(benchmark),
    unit: "nanoseconds",
    better: "lower",
    ...summary,
    remeasured,
  };
}
