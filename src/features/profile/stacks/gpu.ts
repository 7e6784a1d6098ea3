/** A CPU profile says little of work that runs elsewhere. */
import type { Warning } from "../../../system/events.ts";
import type { Profile } from "./profile.ts";
import { stackRoles } from "./roles.ts";
import { sumOf } from "./selection.ts";

/** Less than this is a driver starting up. */
const DRIVER_SHARE = 0.2;

/** For a program whose placement we do not know. */
export function usesGpu(profile: Profile): boolean {
  const roles = stackRoles(profile);
  const inDriver = profile.stacks.filter((_, index) => roles[index] === "gpu");
  return sumOf(inDriver).weight > DRIVER_SHARE * sumOf(profile.stacks).weight;
}

export function gpuWarning(command: boolean): Warning {
  const cause = command
    ? "This program works on a GPU"
    : "The model runs on a GPU or an RPC server";
  const own = command ? "" : " Add --cpu-only to profile the CPU's kernels.";
  const message = `${cause}, so a CPU profile shows mostly waiting, and only the work left on the CPU. The device's own kernels need its profiler, such as nsys or Instruments.${own}`;
  return { id: "gpu-profile", message };
}
