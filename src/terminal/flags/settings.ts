/** The flags that say how an engine runs a model. */
import type { Command } from "commander";
import type { AskedSettings } from "../../measure/asked-settings.ts";
import { lowerCase, shares, tokens, whole } from "./values.ts";

/** What `--amb` alone caps the attention buffer at. */
const AMB_MIB = 256;

export interface SettingFlags extends Omit<AskedSettings, "ncmoe" | "split" | "amb"> {
  from?: string;
  nCpuMoe?: number;
  tensorSplit?: number[];
  amb?: boolean;
  ambSize?: number;
}

export function addFromFlag(command: Command): Command {
  return command.option(
    "--from <run>",
    "take the model, engine and settings of a run's winner: its id, its file, or last",
  );
}

export function addSettingFlags(command: Command): Command {
  return command
    .optionsGroup("Settings:")
    .option("--ngl <n>", "layers on the GPU (default: 99)", whole)
    .option("--n-cpu-moe <n>", "keep the experts of this many layers on the CPU", whole)
    .option("--cpu-only", "hide every GPU from the engine")
    .option("--tensor-split <shares>", "each device's share of the layers, as 3,1", shares)
    .option("--split-mode <mode>", "layer, row or tensor (default: layer)", lowerCase)
    .option("--fa", "use flash attention (the default)")
    .option("--no-fa", "do not use it")
    .option("--ctk <type>", "K cache: f16, q8_0 or q4_0 (default: f16)", lowerCase)
    .option("--ctv <type>", "V cache: f16, q8_0 or q4_0 (default: f16)", lowerCase)
    .option("-b, --batch <n>", "batch size (default: 512)", tokens)
    .option("--ubatch <n>", "micro-batch size (default: 512)", tokens)
    .option("-t, --threads <n>", "threads; 0 is automatic (default: 0)", whole)
    .option("--threads-batch <n>", "threads for prompts (default: as --threads)", whole)
    .option("--mmap", "map the model's file (the default)")
    .option("--no-mmap", "read it into memory instead")
    .optionsGroup("Settings of ik_llama.cpp:")
    .option("--fmoe", "fuse the experts' operations (the default)")
    .option("--no-fmoe", "do not fuse them")
    .option("--rtr", "repack the weights as they load")
    .option("--no-rtr", "do not repack them (the default)")
    .option("--amb", `cap the attention buffer at ${AMB_MIB} MiB`)
    .option("--amb-size <MiB>", "cap it at this size; 0 is no cap", whole);
}

export function askedSettings(flags: SettingFlags): AskedSettings {
  const {
    ngl,
    cpuOnly,
    splitMode,
    mmap,
    fa,
    ctk,
    ctv,
    batch,
    ubatch,
    threads,
    threadsBatch,
    fmoe,
    rtr,
  } = flags;
  const amb = flags.ambSize ?? (flags.amb ? AMB_MIB : undefined);
  const placement = {
    ngl,
    ncmoe: flags.nCpuMoe,
    cpuOnly,
    split: flags.tensorSplit,
    splitMode,
    mmap,
  };
  return { ...placement, fa, ctk, ctv, batch, ubatch, threads, threadsBatch, fmoe, rtr, amb };
}
