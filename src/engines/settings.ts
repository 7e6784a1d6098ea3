/**
 * What a row of the table of settings holds. The settings' type, flags, pins, checks, keys, labels
 * and stored shape all come from those rows.
 */
import { SPLIT_MODES, TABLE } from "./setting-table.ts";

export type Phase = "prompt" | "generation";
export const PHASES: readonly Phase[] = ["prompt", "generation"];

export type SplitMode = (typeof SPLIT_MODES)[number];

export type Values =
  | { type: "switch" }
  | { type: "choice"; noun: string; choices: readonly string[] }
  /** Where 0 is `automatic`, it may be asked for, and is never stored. */
  | { type: "count"; min: number; max: number; unit?: "tokens" | "MiB"; automatic?: true }
  /** From 0 to 1. */
  | { type: "share" }
  | { type: "shares" }
  | { type: "overrides" }
  | { type: "mask" }
  | { type: "drafting" };

export interface Setting<Value = unknown> {
  /** Its flag in `bench` without the dashes, then the other names that `--pin` takes. */
  names: readonly [string, ...string[]];
  shortFlag?: string;
  label: string;
  help: string;
  /** The help of its `--no-` flag, for a switch that has one. */
  offHelp?: string;
  values: Values;
  /** llama-server's, on a machine with no GPU. */
  default: Value;
  /** Only these engines have it, and on others it is `null`. `bench` gives it this value unasked. */
  only?: { engines: string; usual: Value };
  /** It does nothing without these. */
  needs?: "experts" | "weights on the CPU" | "a device";
  affects: Phase | "both";
  /** A change needs the model loaded again, not just a new context. */
  reloads?: true;
  /** It changes what a device holds: by moving the weights, or by sizing a buffer. */
  memory?: "placement" | "buffers";
  /** While the two change to one value, a label names only that other setting. */
  follows?: string;
  /** `tune --thorough` races these values. A setting without them has a stage of its own. */
  thorough?: readonly Value[];
  /** Runs that were stored before it existed lack it. */
  optional?: true;
}

type Table = typeof TABLE;
export type SettingName = keyof Table;
type Optional<Name extends SettingName> = Table[Name] extends { optional: true } ? Name : never;

/** One way to run a model. */
export type Settings = {
  [Name in keyof Table as Exclude<Name, Optional<Name>>]: Table[Name]["default"];
} & {
  [Name in keyof Table as Optional<Name>]?: Table[Name]["default"];
};

export const SETTINGS: Readonly<Record<SettingName, Setting>> = TABLE;
export const SETTING_NAMES: readonly SettingName[] = Object.keys(TABLE) as SettingName[];

export function settingsWhere(holds: (setting: Setting) => unknown): SettingName[] {
  return SETTING_NAMES.filter((name) => holds(SETTINGS[name]));
}

/** A stored run may hold settings of a later release. */
export function isSettingName(name: string): name is SettingName {
  return Object.hasOwn(TABLE, name);
}

/** The flag of `bench` that takes its value. `--amb` alone takes none. */
export function settingFlag(name: SettingName): string {
  return name === "amb" ? "--amb-size" : `--${SETTINGS[name].names[0]}`;
}

/** The settings that say where the model lies. */
export const PLACEMENT: readonly SettingName[] = settingsWhere((one) => one.memory === "placement");

/** With automatic thread counts. */
export const SERVER_DEFAULTS = Object.fromEntries(
  SETTING_NAMES.map((name) => [name, SETTINGS[name].default]),
) as Readonly<Settings>;
