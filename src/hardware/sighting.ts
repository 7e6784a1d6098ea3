import { MIB } from "../system/units.ts";
import type { Gpu } from "./hardware.ts";

export interface Pool {
  totalBytes: number;
  freeBytes: number | null;
}

/** What one probe knows of one GPU. */
export interface Sighting {
  vendor: Gpu["vendor"];
  name: string | null;
  /** As `pciAddressOf` spells it. */
  pciAddress: string | null;
  deviceId: number | null;
  unified: boolean | null;
  /** VRAM, or the part of the RAM that firmware sets aside for an integrated GPU. */
  dedicated: Pool | null;
  /** System RAM that the GPU may use. */
  shared: Pool | null;
  driver: string | null;
  runtime: string | null;
  cores: number | null;
}

const PCI_VENDORS: ReadonlyMap<number | null, Gpu["vendor"]> = new Map([
  [0x10de, "nvidia"],
  [0x1002, "amd"],
  [0x106b, "apple"],
  [0x8086, "intel"],
] as const);

const VENDOR_NAMES = {
  nvidia: "NVIDIA",
  amd: "AMD",
  apple: "Apple",
  intel: "Intel",
  other: "Unknown",
};

export function sighting(vendor: Gpu["vendor"], known: Partial<Sighting>): Sighting {
  return {
    vendor,
    name: null,
    pciAddress: null,
    deviceId: null,
    unified: null,
    dedicated: null,
    shared: null,
    driver: null,
    runtime: null,
    cores: null,
    ...known,
  };
}

export function vendorOf(pciVendorId: number | null): Gpu["vendor"] {
  return PCI_VENDORS.get(pciVendorId) ?? "other";
}

export function vendorInName(name: string): Gpu["vendor"] {
  if (/nvidia|geforce/i.test(name)) return "nvidia";
  if (/\bamd\b|radeon/i.test(name)) return "amd";
  if (/intel/i.test(name)) return "intel";
  return name.startsWith("Apple") ? "apple" : "other";
}

/** `0000:0a:00.0`, from that or from NVIDIA's `00000000:0A:00.0`. */
export function pciAddressOf(text: string | null | undefined): string | null {
  return /[\da-f]{4}:[\da-f]{2}:[\da-f]{2}\.\d/.exec(text?.toLowerCase() ?? "")?.[0] ?? null;
}

export function poolOf(totalBytes: number | null, usedBytes: number | null): Pool | null {
  if (!totalBytes) return null;
  return { totalBytes, freeBytes: usedBytes === null ? null : Math.max(0, totalBytes - usedBytes) };
}

export function gpuOf(seen: Sighting): Gpu {
  const unified = seen.unified ?? looksIntegrated(seen);
  const pool = unified ? unifiedPool(seen) : seen.dedicated;
  const id = seen.deviceId === null ? "" : ` 0x${seen.deviceId.toString(16).padStart(4, "0")}`;
  return {
    name: seen.name ?? `${VENDOR_NAMES[seen.vendor]} GPU${id}`,
    vendor: seen.vendor,
    memoryBytes: pool?.totalBytes ?? null,
    freeBytes: pool?.freeBytes ?? null,
    unified,
    driver: seen.driver,
    runtime: seen.runtime,
    cores: seen.cores,
  };
}

/** The part set aside is usually tiny, and alone says nothing of what the GPU may use. */
function unifiedPool({ dedicated, shared }: Sighting): Pool | null {
  return dedicated && shared && dedicated.totalBytes > shared.totalBytes ? dedicated : shared;
}

/** The last resort, where no probe says. */
function looksIntegrated({ vendor, name, dedicated }: Sighting): boolean {
  if (vendor === "intel") return !/\b[AB]\d{2,3}M?\b|Xe MAX|Data Center/.test(name ?? "");
  if (vendor !== "amd") return false;
  // AMD Radeon(TM) Graphics, Radeon 780M, Radeon 8060S Graphics, Radeon Vega 8 Graphics
  if (/Radeon(\(TM\))? (Graphics|\d{3}M|\d{4}S|(RX )?Vega \d+ Graphics)\b/.test(name ?? ""))
    return true;
  return dedicated !== null && dedicated.totalBytes <= 512 * MIB;
}
