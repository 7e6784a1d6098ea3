import { SETTINGS, type SettingName, type Settings } from "../engines/settings.ts";

export function settingValue(settings: Settings, name: SettingName): string {
  const value = settings[name];
  if (typeof value === "boolean") return value ? "on" : "off";
  return value === null ? "auto" : String(value);
}

export function settingName(name: SettingName): string {
  return SETTINGS[name].flag.slice("--".length);
}

/** Such as `ubatch 256, fa off`. Pairs that move together are named once. */
export function settingsLabel(settings: Settings, names: readonly SettingName[]): string {
  const twins: Partial<Record<SettingName, SettingName>> = {
    threadsBatch: "threads",
    batch: "ubatch",
    ctv: "ctk",
  };
  const hidden = (name: SettingName): boolean => {
    const twin = twins[name];
    return twin !== undefined && names.includes(twin) && settings[twin] === settings[name];
  };
  const bothCaches = names.includes("ctv") && hidden("ctv");
  return names
    .filter((name) => !hidden(name))
    .map((name) => {
      const label = name === "ctk" && bothCaches ? "cache" : settingName(name);
      return `${label} ${settingValue(settings, name)}`;
    })
    .join(", ");
}
