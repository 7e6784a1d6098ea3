/** What the recorder of each operating system does for us. */
import type { Warning } from "../../../system/events.ts";
import type { CounterReport } from "../stacks/counter-report.ts";
import type { Profile, ProfilePhase } from "../stacks/profile.ts";
import type { Recorder } from "./recording.ts";

/** When we heard of its ends, by `nowNs`. Whatever lies in no window is loading. */
export interface PhaseWindow {
  phase: ProfilePhase;
  startNs: number;
  endNs: number;
}

export interface Sampler {
  /** It is attached before the program starts, and follows it from its first instruction. */
  readonly attachesFirst: boolean;
  attach(pid: number): Promise<void>;
  /** Called while the program is idle. */
  enter(phase: ProfilePhase): Promise<void>;
  /** Starts counting events. What it gives stops that. */
  count(pid: number): Promise<() => Promise<CounterReport>>;
  /** May be called again. */
  stop(): Promise<void>;
  /** After `stop`. The profile is `null` if no sample was taken. */
  read(
    windows: PhaseWindow[] | null,
  ): Promise<{ profile: Profile | null; recorder: Recorder; warnings: Warning[] }>;
}
