import { MIB } from "../../system/units.ts";
import { DEFAULT_MARGIN_BYTES, type Launch } from "../engine.ts";
import type { Settings } from "../settings.ts";
import type { ServerDialect } from "./dialect.ts";

/** llama-server's arguments for a launch. `mayOffload` is false for a build that has no device. */
export function serverArgs(
  modelPath: string,
  launch: Launch,
  dialect: ServerDialect,
  mayOffload: boolean,
): string[] {
  const { settings, automatic, marginBytes } = launch;
  const args = ["-m", modelPath, "-c", String(launch.ctx)];
  if (!automatic) {
    const offload = mayOffload ? placementArgs(settings) : [];
    return [...args, ...offload, ...tuningArgs(settings, dialect)];
  }
  if (!mayOffload) return args;
  if (!dialect.fits) return [...args, ...placementArgs(settings)];
  if (marginBytes === DEFAULT_MARGIN_BYTES) return args;
  return [...args, "--fit-target", String(Math.round(marginBytes / MIB))];
}

function placementArgs(s: Settings): string[] {
  const args = ["-ngl", String(s.ngl)];
  if (s.cpuOnly) args.push("-dev", "none");
  if (s.ncmoe > 0) args.push("--n-cpu-moe", String(s.ncmoe));
  if (s.split) args.push("-ts", s.split.join(","));
  if (s.splitMode !== "layer") args.push("-sm", s.splitMode);
  return args;
}

function tuningArgs(s: Settings, dialect: ServerDialect): string[] {
  const has = (flag: string): boolean => dialect.flags.includes(flag);
  const args = flashArgs(s.fa, dialect);
  if (dialect.configured || s.ctk !== "f16" || s.ctv !== "f16")
    args.push("-ctk", s.ctk, "-ctv", s.ctv);
  args.push("-b", String(s.batch), "-ub", String(s.ubatch), "-t", String(s.threads));
  if (dialect.configured || s.threadsBatch !== s.threads) args.push("-tb", String(s.threadsBatch));
  if (!s.mmap) args.push(...(has("--load-mode") ? ["--load-mode", "none"] : ["--no-mmap"]));
  // ik_llama.cpp's server has a switch only for the opposite of its default.
  if (s.fmoe === false && has("--no-fused-moe")) args.push("-no-fmoe");
  if (s.fmoe === true && !has("--no-fused-moe")) args.push("-fmoe");
  if (s.rtr) args.push("-rtr");
  if (s.amb !== null && s.amb !== dialect.defaultAmb) args.push("-amb", String(s.amb));
  return args;
}

function flashArgs(on: boolean, dialect: ServerDialect): string[] {
  if (dialect.faValue) return ["-fa", on ? "on" : "off"];
  if (on === dialect.faByDefault) return [];
  return [on ? "-fa" : "-no-fa"];
}
