import type { EngineFacts } from "../../engines/engine.ts";
import {
  PLACEMENT,
  SETTING_NAMES,
  type SettingName,
  type Settings,
} from "../../engines/settings.ts";
import type { Block } from "../document/document.ts";
import { settingName, settingValue } from "../settings.ts";

export interface Column {
  heading: string;
  settings: Partial<Settings>;
}

const MEANINGS: Readonly<Record<SettingName, string>> = {
  ngl: "GPU layers",
  ncmoe: "Expert layers on the CPU",
  cpuOnly: "GPUs hidden",
  split: "Share of each device",
  splitMode: "Sharing among devices",
  mmap: "Mapped file",
  fa: "Flash attention",
  ctk: "K cache",
  ctv: "V cache",
  batch: "Batch",
  ubatch: "Micro-batch",
  threads: "Generation threads",
  threadsBatch: "Prompt threads",
  fmoe: "Fused experts",
  rtr: "Repacking",
  amb: "Attention buffer in MiB",
};
/** These say nothing until they are set. */
const NEUTRAL: Readonly<Partial<Settings>> = { ncmoe: 0, cpuOnly: false, splitMode: "layer" };

/** With `marked`, the rows in which the columns differ stand out. */
export function settingsTable(
  columns: readonly Column[],
  engines: readonly EngineFacts[],
  marked: boolean = false,
): Block {
  const rows = notableSettings(columns, engines).map((name) => {
    const values = columns.map(({ settings }) =>
      name in settings ? settingValue(settings as Settings, name) : "-",
    );
    return {
      cells: [`${MEANINGS[name]} (${settingName(name)})`, ...values],
      tone: marked && new Set(values).size > 1 ? ("good" as const) : ("plain" as const),
    };
  });
  const heading = ["Setting", ...columns.map((column) => column.heading)];
  return { type: "table", heading, align: "l".padEnd(heading.length, "r"), rows };
}

export function notableSettings(
  columns: readonly Pick<Column, "settings">[],
  engines: readonly EngineFacts[],
): SettingName[] {
  const onCpu = engines.length > 0 && engines.every(({ devices }) => devices?.length === 0);
  const idle = (name: SettingName): boolean =>
    (onCpu && PLACEMENT.includes(name)) ||
    columns.every(({ settings }) => [undefined, null, NEUTRAL[name]].includes(settings[name]));
  return SETTING_NAMES.filter((name) => !idle(name));
}
