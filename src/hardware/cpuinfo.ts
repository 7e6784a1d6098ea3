import { parseFields } from "./fields.ts";
import { simdFromFeatures, simdFromX86Flags } from "./simd.ts";

interface CpuInfo {
  name: string | null;
  simd: string[] | null;
  /** More than one design of Arm core. */
  mixedCores: boolean;
}

/** By implementer and part, as in the kernel's arch/arm64/include/asm/cputype.h. */
const ARM_CORES: Readonly<Record<string, string>> = {
  "0x41 0xc07": "Cortex-A7",
  "0x41 0xd03": "Cortex-A53",
  "0x41 0xd04": "Cortex-A35",
  "0x41 0xd05": "Cortex-A55",
  "0x41 0xd07": "Cortex-A57",
  "0x41 0xd08": "Cortex-A72",
  "0x41 0xd09": "Cortex-A73",
  "0x41 0xd0a": "Cortex-A75",
  "0x41 0xd0b": "Cortex-A76",
  "0x41 0xd0c": "Neoverse N1",
  "0x41 0xd0d": "Cortex-A77",
  "0x41 0xd40": "Neoverse V1",
  "0x41 0xd41": "Cortex-A78",
  "0x41 0xd42": "Cortex-A78AE",
  "0x41 0xd44": "Cortex-X1",
  "0x41 0xd46": "Cortex-A510",
  "0x41 0xd47": "Cortex-A710",
  "0x41 0xd48": "Cortex-X2",
  "0x41 0xd49": "Neoverse N2",
  "0x41 0xd4b": "Cortex-A78C",
  "0x41 0xd4c": "Cortex-X1C",
  "0x41 0xd4d": "Cortex-A715",
  "0x41 0xd4e": "Cortex-X3",
  "0x41 0xd4f": "Neoverse V2",
  "0x41 0xd80": "Cortex-A520",
  "0x41 0xd81": "Cortex-A720",
  "0x41 0xd82": "Cortex-X4",
  "0x41 0xd83": "Neoverse V3AE",
  "0x41 0xd84": "Neoverse V3",
  "0x41 0xd85": "Cortex-X925",
  "0x41 0xd87": "Cortex-A725",
  "0x41 0xd8e": "Neoverse N3",
  "0x46 0x001": "Fujitsu A64FX",
  "0x48 0xd01": "HiSilicon TSV110",
  "0x4e 0x004": "NVIDIA Carmel",
  "0x51 0x001": "Qualcomm Oryon",
  "0x6d 0xd49": "Azure Cobalt 100",
  "0xc0 0xac3": "AmpereOne",
  "0xc0 0xac4": "AmpereOne",
};
const APPLE = "0x61";

export function parseCpuinfo(text: string): CpuInfo {
  const fields = parseFields(text);
  const cores = armCores(text);
  return { name: nameOf(fields, cores), simd: simdOf(fields), mixedCores: cores.length > 1 };
}

function armCores(text: string): string[] {
  const ids = text.matchAll(/^CPU implementer\s*: (\w+)[^]*?^CPU part\s*: (\w+)/gm);
  return [...new Set([...ids].map(([, implementer, part]) => `${implementer} ${part}`))];
}

function nameOf(fields: ReadonlyMap<string, string>, cores: readonly string[]): string | null {
  const names = cores.map((id) => ARM_CORES[id] ?? (id.startsWith(APPLE) ? "Apple" : `Arm ${id}`));
  const design = [...new Set(names)].join(" + ");
  // Where Arm has a `model name`, it says only "ARMv8 Processor rev 1".
  if (design === "") {
    const name = fields.get("model name") ?? fields.get("uarch") ?? fields.get("cpu");
    return name?.replace(/\s+/g, " ") || null;
  }
  const board = fields.get("Model");
  return board ? `${board} (${design})` : design;
}

function simdOf(fields: ReadonlyMap<string, string>): string[] | null {
  const flags = fields.get("flags");
  if (flags !== undefined) return simdFromX86Flags(flags.split(" "));
  const features = fields.get("Features") ?? fields.get("features");
  if (features !== undefined) return simdFromFeatures(features.split(" "));
  // isa : rv64imafdcv_zicbom_zve32f
  const letters = /^rv\d+([a-z]+)/.exec(fields.get("isa") ?? "")?.[1];
  if (letters === undefined) return null;
  return letters.includes("v") ? ["rvv"] : [];
}
