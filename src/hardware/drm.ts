import type { Target } from "../system/target/target.ts";
import { numberOf, parseFields, textOf } from "./fields.ts";
import {
  isApuTarget,
  pciAddressOf,
  poolOf,
  type GpuReport,
  gpuReport,
  vendorOf,
} from "./gpu-report.ts";

const DRM = "/sys/class/drm";
const KFD_NODES = "/sys/class/kfd/kfd/topology/nodes";
const CARD_FILES = [
  "uevent",
  "product_name",
  "mem_info_vram_total",
  "mem_info_vram_used",
  "mem_info_gtt_total",
  "mem_info_gtt_used",
];
/** Not `nvidia`: sysfs lists all of the host's cards in a container that was given only one. */
const GPU_DRIVERS = new Set(["amdgpu", "i915", "xe", "nouveau"]);
const INTEL_INTEGRATED_ADDRESS = "0000:00:02.0";

/** The GPUs that Linux's own drivers hold. Needs no tool. */
export async function probeDrm(target: Target): Promise<GpuReport[]> {
  const [entries, nodes] = await target.list([DRM, KFD_NODES]);
  const cards = (entries ?? []).filter((name) => /^card\d+$/.test(name));
  const [nodeTexts, ...cardTexts] = await Promise.all([
    target.readTexts((nodes ?? []).map((node) => `${KFD_NODES}/${node}/properties`)),
    ...cards.map((card) => target.readTexts(CARD_FILES.map((f) => `${DRM}/${card}/device/${f}`))),
  ]);
  const amdTargets = parseKfdNodes(nodeTexts);
  return cardTexts.flatMap((texts) => parseCard(texts, amdTargets));
}

/** The target, such as `gfx1036`, of each AMD device id. */
function parseKfdNodes(texts: readonly (string | null)[]): Map<number | null, string> {
  return new Map(
    texts.flatMap((text) => {
      const properties = parseFields(text ?? "", " ");
      const version = numberOf(properties.get("gfx_target_version"));
      return version ? [[numberOf(properties.get("device_id")), targetOfVersion(version)]] : [];
    }),
  );
}

function parseCard(
  [uevent, productName, vram, vramUsed, gtt, gttUsed]: readonly (string | null)[],
  amdTargets: ReadonlyMap<number | null, string>,
): GpuReport[] {
  const device = parseFields(uevent ?? "", "=");
  if (!GPU_DRIVERS.has(device.get("DRIVER") ?? "")) return [];
  // PCI_ID=1002:73DF
  const ids = (device.get("PCI_ID") ?? "").split(":").map((id) => numberOf(`0x${id}`));
  const [vendorId = null, deviceId = null] = ids;
  const vendor = vendorOf(vendorId);
  const pciAddress = pciAddressOf(device.get("PCI_SLOT_NAME"));
  return [
    gpuReport(vendor, {
      name: textOf(productName),
      pciAddress,
      deviceId,
      unified:
        vendor === "intel"
          ? pciAddress === INTEL_INTEGRATED_ADDRESS
          : isApuTarget(amdTargets.get(deviceId) ?? null),
      dedicated: poolOf(numberOf(vram), numberOf(vramUsed)),
      shared: poolOf(numberOf(gtt), numberOf(gttUsed)),
    }),
  ];
}

/** The kernel writes `gfx90c` as 90012: major, minor and stepping in pairs of decimal digits. */
function targetOfVersion(version: number): string {
  const minor = Math.floor(version / 100) % 100;
  return `gfx${Math.floor(version / 10_000)}${minor.toString(16)}${(version % 100).toString(16)}`;
}
