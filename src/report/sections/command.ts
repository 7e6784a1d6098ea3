/** Commands to copy. */
import { SETTINGS, type SettingName } from "../../engines/settings.ts";
import type { Measurement } from "../../runs/measurement.ts";
import type { Block } from "../document/document.ts";
import { launchLines, type Shell } from "../shell.ts";

export function commandBlock(
  argv: readonly string[],
  shell: Shell,
  environment: Readonly<Record<string, string>> = {},
): Block {
  const lines = launchLines(argv, environment, shell).map((line) => line.slice("  ".length));
  return { type: "code", language: shell === "posix" ? "sh" : shell, lines };
}

/** The flags of `llamatach bench` that give these settings. */
export function benchFlags(
  settings: Measurement["settings"],
  names: readonly SettingName[],
): string[] {
  return names.flatMap((name) => {
    const value = settings[name] ?? null;
    const flag = name === "amb" ? "--amb-size" : SETTINGS[name].flag;
    if (value === null || (name === "cpuOnly" && !value)) return [];
    if (typeof value === "boolean") return [value ? flag : flag.replace("--", "--no-")];
    return [flag, String(value)];
  });
}
