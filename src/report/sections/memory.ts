/** Memory on each device: what each setting took, or else what was free before the run. */
import { formatBytes, GIB, MIB } from "../../system/units.ts";
import { totalBytes } from "../../model/model.ts";
import type { LoadedMemory } from "../../engines/schema.ts";
import type { RunHeader } from "../../runs/run.ts";
import {
  type Chart,
  type ChartRow,
  chartList,
  detail,
  type Section,
} from "../document/document.ts";
import { groupBy } from "../../system/group-by.ts";

export interface Loaded {
  label: string;
  memory: readonly LoadedMemory[];
}

type Use = LoadedMemory & { label: string };

const TITLE = "Memory per device";
const PARTS = [
  { key: "weightsBytes", tone: "accent", label: "Weights" },
  { key: "cacheBytes", tone: "warn", label: "Cache" },
  { key: "computeBytes", tone: "plain", label: "Compute" },
] as const;
/** With less than this share in use, a mark for the free memory would leave the bars unreadable. */
const MARKED_SHARE = 0.25;

export function memorySection(run: RunHeader, loads: readonly Loaded[] = []): Section {
  const uses = loads.flatMap(({ label, memory }) => memory.map((use) => ({ ...use, label })));
  if (uses.length === 0) return detail(TITLE, [chartList([freeChart(run)])]);
  const places = [...groupBy(uses, ({ name }) => name).values()];
  return detail(TITLE, [
    { type: "note", text: "As the engine reported it when it loaded at the full context." },
    chartList(places.map((some) => placeChart(run, some))),
    {
      type: "table",
      heading: ["Device", ...PARTS.map(({ label }) => label), "Total"],
      align: "lrrrr",
      rows: places.flat().map((use) => ({
        cells: [
          `${use.name}, ${use.label.toLowerCase()}`,
          ...[...PARTS.map(({ key }) => use[key]), totalBytes(use)].map(formatBytes),
        ],
      })),
    },
  ]);
}

function placeChart({ engines, hardware }: RunHeader, uses: readonly Use[]): Chart {
  const name = uses[0]?.name ?? "";
  const device = engines.flatMap(({ devices }) => devices ?? []).find((one) => one.name === name);
  const before = name === "RAM" ? hardware.memory.availableBytes : (device?.freeBytes ?? null);
  const freeOf = (use: Use): number | null => use.freeBytes ?? before;
  const marked = uses.some((use) => totalBytes(use) > MARKED_SHARE * (freeOf(use) ?? Infinity));
  const [unit, unitBytes] = uses.some((use) => totalBytes(use) >= GIB)
    ? (["GiB", GIB] as const)
    : (["MiB", MIB] as const);
  const capacity = name === "RAM" ? hardware.memory.totalBytes : device?.memoryBytes;
  return {
    title: device && device.description !== name ? `${name}: ${device.description}` : name,
    caption: capacity ? `${formatBytes(capacity)} in all.` : "Its size was not reported.",
    rowsLabel: "Setting",
    axisLabel: `Memory in ${unit}`,
    scale: "linear",
    rows: uses.map((use): ChartRow => {
      const free = freeOf(use);
      return {
        label: use.label,
        text: formatBytes(totalBytes(use)),
        tone: "plain",
        bars: PARTS.map(({ key, tone }) => ({ value: use[key] / unitBytes, tone })),
        tick: marked && free !== null ? free / unitBytes : null,
      };
    }),
    legend: [
      ...PARTS.map(({ tone, label }) => ({ mark: "bar" as const, tone, label })),
      ...(marked ? [{ mark: "tick", tone: "plain", label: "Free before the load" } as const] : []),
    ],
  };
}

function freeChart({ hardware: { gpus, memory } }: RunHeader): Chart {
  const ram = {
    name: "RAM",
    memoryBytes: memory.limitBytes ?? memory.totalBytes,
    freeBytes: memory.availableBytes,
  };
  return {
    title: "Free before the run",
    caption: "This run does not record how much of it the model took.",
    rowsLabel: "Device",
    axisLabel: "Free memory, in % of the device's",
    scale: "linear",
    rows: [...gpus, ram].flatMap(({ name, memoryBytes, freeBytes }): ChartRow[] => {
      if (!memoryBytes || freeBytes === null) return [];
      const text = `${formatBytes(freeBytes)} of ${formatBytes(memoryBytes)}`;
      const free = Math.min(100, (100 * freeBytes) / memoryBytes);
      const bars: ChartRow["bars"] = [
        { value: free, tone: "accent" },
        { value: 100 - free, tone: "plain" },
      ];
      return [{ label: name, text, tone: "plain", bars }];
    }),
    legend: [
      { mark: "bar", tone: "accent", label: "Free" },
      { mark: "bar", tone: "plain", label: "In use" },
    ],
  };
}
