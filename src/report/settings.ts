/** Settings in words. One that a later release stored is shown under its own name. */
import {
  isSettingName,
  PLACEMENT,
  SETTING_NAMES,
  SETTINGS,
  type Setting,
} from "../engines/settings.ts";
import type { EngineFacts } from "../engines/engine.ts";
import { settingText, settingWords } from "../engines/setting-text.ts";
import type { Block } from "./document/document.ts";
import { familyOf } from "../engines/all.ts";

type StoredSettings = Readonly<Record<string, unknown>>;

export interface Column {
  heading: string;
  settings: StoredSettings;
}

function rowOf(name: string): Setting | undefined {
  return isSettingName(name) ? SETTINGS[name] : undefined;
}

export function settingValue(settings: StoredSettings, name: string): string {
  return settingText(name, settings[name]);
}

export function settingName(name: string): string {
  return rowOf(name)?.names[0] ?? name;
}

/** Those of the table in its order, then any others that these hold. */
function settingNamesIn(all: readonly StoredSettings[]): string[] {
  return [...new Set([...SETTING_NAMES, ...all.flatMap((settings) => Object.keys(settings))])];
}

export function differingSettings(a: StoredSettings, b: StoredSettings): string[] {
  return settingNamesIn([a, b]).filter((name) => settingValue(a, name) !== settingValue(b, name));
}

/** As the user types them, such as `ubatch 256, fa off`. */
export function settingsLabel(settings: StoredSettings, names: readonly string[]): string {
  return eachOnce(settings, names, (name, paired) => {
    const label = name === "ctk" && paired ? "cache" : settingName(name);
    return `${label} ${settingValue(settings, name)}`;
  });
}

const PAIRS: Readonly<Record<string, string>> = { ctk: "KV cache", threads: "threads" };

/** For prose, such as `micro-batch 256, flash attention off`. */
export function settingsInWords(settings: StoredSettings, names: readonly string[]): string {
  return eachOnce(settings, names, (name, paired) => {
    const own = rowOf(name)?.label.replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase());
    return settingWords(name, (paired && PAIRS[name]) || (own ?? name), settings[name]);
  });
}

/** Pairs that move together are named once, by their leader. */
function eachOnce(
  settings: StoredSettings,
  names: readonly string[],
  text: (name: string, paired: boolean) => string,
): string {
  const leaderOf = (name: string): string | undefined =>
    names.find((one) => one === rowOf(name)?.follows && settings[one] === settings[name]);
  return names
    .filter((name) => leaderOf(name) === undefined)
    .map((name) => text(name, names.map(leaderOf).includes(name)))
    .join(", ");
}

/** With `marked`, the rows in which the columns differ stand out. */
export function settingsTable(
  columns: readonly Column[],
  engines: readonly EngineFacts[],
  marked: boolean = false,
): Block {
  const rows = notableSettings(columns, engines).map((name) => {
    const values = columns.map(({ settings }) =>
      name in settings || name === "drafting" ? settingValue(settings, name) : "-",
    );
    const label = rowOf(name)?.label;
    return {
      cells: [label ? `${label} (${settingName(name)})` : name, ...values],
      tone: marked && new Set(values).size > 1 ? ("good" as const) : ("plain" as const),
    };
  });
  const heading = ["Setting", ...columns.map((column) => column.heading)];
  return { type: "table", heading, align: "l".padEnd(heading.length, "r"), rows };
}

export function notableSettings(
  columns: readonly Pick<Column, "settings">[],
  engines: readonly EngineFacts[],
): string[] {
  const onCpu = engines.length > 0 && engines.every(({ devices }) => devices?.length === 0);
  // What an engine that is not llama.cpp cannot be told is only our guess.
  const lacks = (name: string): boolean =>
    engines.length > 0 &&
    engines.every(
      ({ id, settings }) => familyOf(id).other && !settings.some((one) => one === name),
    );
  const idle = (name: string): boolean => {
    if (lacks(name)) return true;
    const places = PLACEMENT.some((one) => one === name);
    const { needs, only } = rowOf(name) ?? {};
    if (name === "drafting")
      return columns.every(({ settings }) => settingValue(settings, name) === "off");
    if (needs === "a device")
      return columns.every(({ settings }) => (settings[name] ?? only?.usual) === only?.usual);
    // Of the placement, all but the layers say nothing until they are set.
    const unset = [undefined, null, places && name !== "ngl" ? rowOf(name)?.default : null];
    return (onCpu && places) || columns.every(({ settings }) => unset.includes(settings[name]));
  };
  return settingNamesIn(columns.map(({ settings }) => settings)).filter((name) => !idle(name));
}
