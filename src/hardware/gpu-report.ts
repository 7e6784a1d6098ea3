/** What each probe reports of a GPU, and how the reports become one `Gpu` for each device. */
import { MIB } from "../system/units.ts";
import type { Gpu } from "./hardware.ts";

export interface MemoryPool {
  totalBytes: number;
  freeBytes: number | null;
}

/** What one probe knows of one GPU. */
export interface GpuReport {
  vendor: Gpu["vendor"];
  name: string | null;
  /** As `pciAddressOf` spells it. */
  pciAddress: string | null;
  deviceId: number | null;
  unified: boolean | null;
  /** VRAM, or the part of the RAM that firmware sets aside for an integrated GPU. */
  dedicated: MemoryPool | null;
  /** System RAM that the GPU may use. */
  shared: MemoryPool | null;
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

/** The targets that LLVM's AMDGPU guide marks as APUs. */
const APU = /^gfx(70[03]|705|801|810|90[29c]|1013|103[3567]|1103|115\d)$/;

export function gpuReport(vendor: Gpu["vendor"], known: Partial<GpuReport>): GpuReport {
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

export function poolOf(totalBytes: number | null, usedBytes: number | null): MemoryPool | null {
  if (!totalBytes) return null;
  return { totalBytes, freeBytes: usedBytes === null ? null : Math.max(0, totalBytes - usedBytes) };
}

function gpuOf(report: GpuReport): Gpu {
  const unified = report.unified ?? looksIntegrated(report);
  const pool = unified ? unifiedPool(report) : report.dedicated;
  const id = report.deviceId === null ? "" : ` 0x${report.deviceId.toString(16).padStart(4, "0")}`;
  return {
    name: report.name ?? `${VENDOR_NAMES[report.vendor]} GPU${id}`,
    vendor: report.vendor,
    memoryBytes: pool?.totalBytes ?? null,
    freeBytes: pool?.freeBytes ?? null,
    unified,
    driver: report.driver,
    runtime: report.runtime,
    cores: report.cores,
  };
}

/** The part set aside is usually tiny, and alone says nothing of what the GPU may use. */
function unifiedPool({ dedicated, shared }: GpuReport): MemoryPool | null {
  return dedicated && shared && dedicated.totalBytes > shared.totalBytes ? dedicated : shared;
}

/** The last resort, where no probe says. */
function looksIntegrated({ vendor, name, dedicated }: GpuReport): boolean {
  if (vendor === "intel") return !/\b[AB]\d{2,3}M?\b|Xe MAX|Data Center/.test(name ?? "");
  if (vendor !== "amd") return false;
  // AMD Radeon(TM) Graphics, Radeon 780M, Radeon 8060S Graphics, Radeon Vega 8 Graphics
  if (/Radeon(\(TM\))? (Graphics|\d{3}M|\d{4}S|(RX )?Vega \d+ Graphics)\b/.test(name ?? ""))
    return true;
  return dedicated !== null && dedicated.totalBytes <= 512 * MIB;
}

type MatchRule = (known: GpuReport, report: GpuReport) => boolean;

/** Surest first. The last pairs off whatever is left of one vendor, in order. */
const MATCH_RULES: readonly MatchRule[] = [
  (known, report) => known.pciAddress !== null && known.pciAddress === report.pciAddress,
  (known, report) => known.deviceId !== null && known.deviceId === report.deviceId,
  (known, report) => !!known.name && !!report.name && report.name.startsWith(known.name),
  (known, report) => known.unified !== null && known.unified === report.unified,
  (known, report) => !differ(known.unified, report.unified),
];

/**
 * Joins the lists of several probes, most trusted first, into one entry for each GPU. A probe
 * lists a device once, so two identical cards stay two.
 */
export function mergeReports(lists: readonly (readonly GpuReport[])[]): Gpu[] {
  return lists.reduce<GpuReport[]>(mergeList, []).map(gpuOf);
}

function mergeList(merged: readonly GpuReport[], list: readonly GpuReport[]): GpuReport[] {
  const partners = new Map<GpuReport, GpuReport>();
  const unmatched = new Set(list);
  for (const matches of MATCH_RULES) {
    for (const report of unmatched) {
      const partner = merged.find(
        (known) => !partners.has(known) && compatible(known, report) && matches(known, report),
      );
      if (partner === undefined) continue;
      partners.set(partner, report);
      unmatched.delete(report);
    }
  }
  return [...merged.map((known) => fillGaps(known, partners.get(known))), ...unmatched];
}

function compatible(known: GpuReport, report: GpuReport): boolean {
  if (known.vendor !== report.vendor) return false;
  if (known.pciAddress !== null && report.pciAddress !== null) {
    return known.pciAddress === report.pciAddress;
  }
  return !differ(known.deviceId, report.deviceId);
}

function differ<Value>(one: Value | null, other: Value | null): boolean {
  return one !== null && other !== null && one !== other;
}

function fillGaps(known: GpuReport, report: GpuReport | undefined): GpuReport {
  const facts = Object.entries(known).filter(([, value]) => value !== null);
  return report ? { ...report, ...Object.fromEntries(facts) } : known;
}

/** Whether a target such as `gfx1036` is integrated; `null` when it is no target's name. */
export function isApuTarget(target: string | null): boolean | null {
  return target !== null && /^gfx[\da-f]{3,4}$/.test(target) ? APU.test(target) : null;
}
