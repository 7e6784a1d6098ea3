/** What `microbench` stores. Times are nanoseconds. */
import * as v from "valibot";
import { FAILURE_KINDS, type Failure } from "../../engines/engine.ts";
import type { Benchmark, BenchmarkId, FailedBenchmark } from "./kernels/benchmark.ts";
import { PLACES } from "./kernels/protocol.ts";
import type { Mix } from "../mix/analysis/mix.ts";
import { storedProfile } from "../profile/stacks/schemas.ts";
import type { StoredProfile } from "../profile/stacks/stored.ts";
import type { Row } from "../../measure/stats/row.ts";
import type { Judged } from "../../runs/run.ts";
import * as part from "../../runs/schema-parts.ts";
import { type Schema, count, maybeNumber, maybeText, texts } from "../../system/schema.ts";
import { failureSchema } from "../../engines/schema.ts";
import type { StudyHeader } from "../../runs/study.ts";
import { mixSchema } from "../mix/record.ts";
import { type ProfileRun, profileRun } from "../profile/record.ts";

export interface TimedLibrary {
  /** The `id` of one of the run's engines. */
  engine: string;
  variant: string;
  path: string;
  /** It did not load, and has no benchmarks. */
  failure: Failure | null;
}

export interface Absence extends Pick<TimedLibrary, "engine" | "variant"> {
  name: string;
  reason: string;
}

export interface StoredBenchmark extends Benchmark {
  /** The samples of the baseline's figure that it was held against. */
  baseSamples: number[] | null;
  /** Its median in each run of `earlier`, or `null` where that run lacks it. */
  history: (number | null)[];
}

/** Of the loops that call the kernels. */
export interface KernelProfile extends Pick<ProfileRun, "id" | "samples" | "hotspots"> {
  stacks: StoredProfile;
  /** `null`, with a warning, where the library cannot be disassembled. */
  mix: Mix | null;
}

export interface MicrobenchRun extends StudyHeader, Partial<Judged> {
  kind: "microbench";
  filter: string | null;
  /** The processes of each library, without those that measured suspects again. */
  runs: number;
  /** Of the operations in graphs. The kernels of rows have one. */
  threads: number;
  libraries: TimedLibrary[];
  /** The variants that were left out of a race, since they need another CPU. */
  unfit: string[];
  formats: { name: string; bitsPerWeight: number }[];
  benchmarks: StoredBenchmark[];
  failed: FailedBenchmark[];
  absent: Absence[];
  /** Each later variant of one build against the first. No gate looks at these. */
  race: Row[];
  /** The last runs of these builds on this CPU, oldest first. */
  earlier: { id: string; createdAt: string }[];
  /** `null` unless it was asked for. Its `id` is that of a run of `profile`. */
  profile: KernelProfile | null;
}

const time = v.pipe(v.number(), v.gtValue(0));
const library = { engine: v.string(), variant: v.string() } satisfies v.ObjectEntries;

const benchmarkId = {
  name: v.string(),
  size: count,
  shape: v.array(count),
  place: v.picklist(PLACES),
  ...library,
} satisfies v.ObjectEntries;

const benchmark: Schema<StoredBenchmark> = v.object({
  ...benchmarkId,
  median: time,
  variance: maybeNumber,
  low: maybeNumber,
  high: maybeNumber,
  samples: v.pipe(v.array(time), v.minLength(1)),
  elementsPerSecond: v.number(),
  bytesPerSecond: v.number(),
  error: maybeNumber,
  overhead: v.number(),
  iterations: count,
  outliers: v.object({
    lowSevere: count,
    lowMild: count,
    highMild: count,
    highSevere: count,
  }),
  remeasured: count,
  layout: maybeText,
  baseSamples: v.nullable(v.array(v.number())),
  history: v.array(maybeNumber),
});

export const microbenchRun = v.object({
  ...part.studyHeader,
  ...part.judged,
  kind: v.literal("microbench"),
  filter: maybeText,
  runs: count,
  threads: count,
  libraries: v.array(
    v.object({ ...library, path: v.string(), failure: v.nullable(failureSchema) }),
  ),
  unfit: texts,
  formats: v.array(v.object({ name: v.string(), bitsPerWeight: v.number() })),
  benchmarks: v.array(benchmark),
  failed: v.array(
    v.object({
      ...benchmarkId,
      cause: v.picklist([...FAILURE_KINDS, "wrong-result"]),
      message: v.string(),
    }),
  ),
  absent: v.array(v.object({ name: v.string(), ...library, reason: v.string() })),
  race: v.array(part.row),
  earlier: v.array(v.object({ id: v.string(), createdAt: v.string() })),
  profile: v.nullable(
    v.object({
      ...v.pick(profileRun, ["id", "samples", "hotspots"]).entries,
      stacks: storedProfile,
      mix: v.nullable(mixSchema),
    }),
  ),
}) satisfies Schema<MicrobenchRun>;

/** What `microbench --list` gives. It is not stored. */
export interface MicrobenchList
  extends Pick<MicrobenchRun, "format" | "libraries" | "unfit" | "absent"> {
  kind: "microbench-list";
  /** An `extra` one is timed only when a filter names it. */
  benchmarks: (BenchmarkId & { extra: boolean })[];
}
