import { badOption, checkSeconds } from "../../system/checks.ts";
import { checkWorkload, type WorkloadOptions } from "../../measure/workload.ts";
import type { CommandSubject } from "../../measure/options.ts";
import type { SetupOptions } from "../bench/index.ts";

/** A model, a stored run, a command, or `null` for the machine alone or the model of `from`. */
export type DoctorSubject = string | CommandSubject | null;

export interface DoctorOptions
  extends SetupOptions,
    Pick<WorkloadOptions, "workload" | "promptFile"> {
  ctx?: number | undefined;
  /** Tokens already in the context. Default: 0. */
  depth?: number | undefined;
  /** `false` bounds each gain, and measures none. */
  trials?: boolean | undefined;
  /** For all the trials together. Default: 40, or 300 at depth and for trials of whole requests. */
  budgetSeconds?: number | undefined;
  /** The published bandwidth of a GPU that llamatach does not know. */
  gpuBytesPerSecond?: number | undefined;
}

export function checkDoctorOptions(options: DoctorOptions): void {
  const { ctx, depth, gpuBytesPerSecond = 1e9 } = options;
  checkWorkload({ ctx, depth });
  checkSeconds("--budget", options.budgetSeconds);
  checkSeconds("--timeout", options.timeoutSeconds);
  if (!(gpuBytesPerSecond >= 1e9 && gpuBytesPerSecond <= 1e14))
    throw badOption("--gpu-bandwidth", gpuBytesPerSecond / 1e9, "GB/s, from 1 to 100000");
}
