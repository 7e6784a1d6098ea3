import type { Warning } from "../system/events.ts";
import type { Cpu, Memory } from "./hardware.ts";

/** A machine apart from its GPUs. */
export interface Host {
  cpu: Cpu;
  memory: Memory;
  warnings: Warning[];
}
