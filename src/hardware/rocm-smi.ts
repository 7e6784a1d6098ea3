import { jsonOf, numberOf, parseCsv, textOf } from "./fields.ts";
import { recordOf } from "../system/text-file.ts";
import {
  isApuTarget,
  pciAddressOf,
  type MemoryPool,
  poolOf,
  type GpuReport,
  gpuReport,
} from "./gpu-report.ts";
import type { GpuUser } from "./hardware.ts";
import { askTool, type ProbeContext, readOutcome, runTool, type Tool } from "./probe.ts";

const ROCM_SMI: Tool = { name: "rocm-smi", usualPath: "/opt/rocm/bin/rocm-smi" };
const CARD_QUERY = ["--showid", "--showbus", "--showproductname", "--showmeminfo", "vram", "gtt"];
const CARD = /^card\d+$/;

/** By lower-case key: the case changed between 5.7 and 6.1. */
type Card = ReadonlyMap<string, unknown>;

export async function probeRocmSmi(context: ProbeContext): Promise<GpuReport[]> {
  const [json, csv] = await runTool(
    context,
    ROCM_SMI,
    [...CARD_QUERY, "--showdriverversion", "--json"],
    [...CARD_QUERY, "--csv"],
  );
  const parse = (output: string): GpuReport[] | null =>
    parseRocmJson(output) ?? parseRocmCsv(csv?.stdout ?? "");
  return readOutcome(context, ROCM_SMI, json, parse) ?? [];
}

export function findRocmSmiUsers(context: ProbeContext): Promise<GpuUser[] | null> {
  return askTool(context, ROCM_SMI, ["--showpids", "--json"], parseRocmUsers);
}

function parseRocmJson(output: string): GpuReport[] | null {
  const json = recordOf(jsonOf(output));
  const driver = textOf(lowerKeys(json.system).get("driver version"));
  const cards = Object.entries(json).filter(([key]) => CARD.test(key));
  return cards.length > 0 ? cards.map(([, card]) => gpuOfCard(lowerKeys(card), driver)) : null;
}

function parseRocmCsv(output: string): GpuReport[] | null {
  const cards = parseCsv(output, "device")?.filter((row) => CARD.test(row.get("device") ?? ""));
  return cards?.length ? cards.map((card) => gpuOfCard(card, null)) : null;
}

function parseRocmUsers(output: string): GpuUser[] {
  // "PID4242": "python3, 1, 2147483648, 0, 0" holds name, GPUs, VRAM, SDMA and occupancy.
  return Object.entries(recordOf(recordOf(jsonOf(output)).system)).flatMap(([key, value]) => {
    const pid = numberOf(/^PID(\d+)$/.exec(key)?.[1]);
    const [name = "", , vram] = (textOf(value) ?? "").split(", ");
    return pid === null ? [] : [{ name, pid, memoryBytes: numberOf(vram) }];
  });
}

function lowerKeys(value: unknown): Card {
  return new Map(Object.entries(recordOf(value)).map(([key, item]) => [key.toLowerCase(), item]));
}

function gpuOfCard(card: Card, driver: string | null): GpuReport {
  const pool = (kind: string): MemoryPool | null =>
    poolOf(
      numberOf(card.get(`${kind} total memory (b)`)),
      numberOf(card.get(`${kind} total used memory (b)`)),
    );
  return gpuReport("amd", {
    name: textOf(card.get("card series")) ?? textOf(card.get("device name")),
    pciAddress: pciAddressOf(textOf(card.get("pci bus"))),
    deviceId: numberOf(card.get("device id") ?? card.get("gpu id")),
    unified: isApuTarget(textOf(card.get("gfx version"))),
    dedicated: pool("vram"),
    shared: pool("gtt"),
    driver,
  });
}
