/** What `profile` stores. Neither a prompt nor a program's output is kept. */
import * as v from "valibot";
import type { Settings } from "../../engines/settings.ts";
import type { HeapReport } from "./stacks/heap-report.ts";
import type { Hotspot, Share } from "./stacks/hotspots.ts";
import { PHASES, type ProfilePhase } from "./stacks/profile.ts";
import type { Quality } from "./stacks/quality.ts";
import {
  CALL_GRAPHS,
  type GenerationHeap,
  type PhaseCounters,
  type Recorder,
} from "./recording/recording.ts";
import { ROLES, type Role } from "./stacks/roles.ts";
import { counterReport, heapReport, storedProfile } from "./stacks/schemas.ts";
import type { StoredProfile } from "./stacks/stored.ts";
import * as part from "../../runs/schema-parts.ts";
import { type Schema, count, maybeNumber, maybeText, texts } from "../../system/schema.ts";
import { settingsSchema } from "../../engines/schema.ts";
import type { StudyHeader } from "../../runs/study.ts";

/** The request that a model was given. Its speeds were measured while it was recorded. */
export interface ProfiledRequest {
  /** `null` when the engine was left to choose. */
  settings: Settings | null;
  ctx: number;
  promptTokens: number;
  genTokens: number;
  pp: number | null;
  tg: number | null;
  /** Some of the model ran on a GPU or an RPC server, where no sample is taken. */
  offloaded: boolean;
}

export interface ProfiledCommand {
  /** With each key and token hidden. */
  argv: string[];
  /** `null` if a signal ended it. */
  exitCode: number | null;
  signal: string | null;
  /** Ctrl-C or `--timeout` ended it, which is no failure of its own. */
  stopped: boolean;
  seconds: number;
}

export interface ProfileRun extends StudyHeader {
  kind: "profile";
  /** One of these three is set: a model, a command, or the format of an imported file. */
  request: ProfiledRequest | null;
  command: ProfiledCommand | null;
  importedFrom: string | null;
  /** `null` for an imported file, whose machine may not be that of `hardware`. */
  recorder: Recorder | null;
  /** Those that `samples`, `hotspots`, `roles` and `quality` cover. `null` where there are none. */
  phases: ProfilePhase[] | null;
  samples: number;
  /** The leaders by self and by total time, in the order of self time. `profile` has the rest. */
  hotspots: Hotspot[];
  roles: Share<Role | null>[];
  /** `null` without samples. */
  quality: Quality | null;
  counters: PhaseCounters[];
  peakResidentBytes: number | null;
  /** Of the whole process, loading included. */
  heap: HeapReport | null;
  generationHeap: GenerationHeap | null;
  /** Every stack of every phase. `null` without samples. */
  profile: StoredProfile | null;
}

const phase = v.picklist(PHASES);
const role = v.nullable(v.picklist(ROLES));

export const profileRun = v.object({
  ...part.studyHeader,
  kind: v.literal("profile"),
  request: v.nullable(
    v.object({
      settings: v.nullable(settingsSchema),
      ctx: count,
      promptTokens: count,
      genTokens: count,
      pp: maybeNumber,
      tg: maybeNumber,
      offloaded: v.boolean(),
    }),
  ),
  command: v.nullable(
    v.object({
      argv: texts,
      exitCode: maybeNumber,
      signal: maybeText,
      stopped: v.boolean(),
      seconds: v.number(),
    }),
  ),
  importedFrom: maybeText,
  recorder: v.nullable(
    v.object({
      tool: v.picklist(["perf", "sample"]),
      frequency: v.number(),
      callGraph: v.picklist(CALL_GRAPHS),
      kernel: v.boolean(),
    }),
  ),
  phases: v.nullable(v.array(phase)),
  samples: v.number(),
  hotspots: v.array(
    v.object({
      name: v.string(),
      library: maybeText,
      self: v.number(),
      total: v.number(),
      samples: v.number(),
      role,
      fallback: v.boolean(),
    }),
  ),
  roles: v.array(v.object({ name: role, share: v.number(), samples: v.number() })),
  quality: v.nullable(
    v.object({
      unknownShare: v.number(),
      brokenShare: maybeNumber,
      lostShare: maybeNumber,
      margin: v.number(),
    }),
  ),
  counters: v.array(v.object({ phase: v.nullable(phase), report: counterReport })),
  peakResidentBytes: maybeNumber,
  heap: v.nullable(heapReport),
  generationHeap: v.nullable(
    v.object({ allocationsPerToken: v.number(), report: v.nullable(heapReport) }),
  ),
  profile: v.nullable(storedProfile),
}) satisfies Schema<ProfileRun>;
