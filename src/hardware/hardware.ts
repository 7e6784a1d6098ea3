import type { InferOutput } from "valibot";
import type { Warning } from "../system/events.ts";
import type { hardwareSchema } from "./schema.ts";

export type Hardware = InferOutput<typeof hardwareSchema>;
export type Cpu = Hardware["cpu"];
export type CoreKind = Cpu["coreKinds"][number];
export type Memory = Hardware["memory"];
export type Gpu = Hardware["gpus"][number];

/** A program that holds GPU memory. */
export interface GpuUser {
  /** Without its folder. */
  name: string;
  pid: number;
  memoryBytes: number | null;
}

/** A machine apart from its GPUs. */
export interface Host {
  cpu: Cpu;
  memory: Memory;
  warnings: Warning[];
}
