/** Named targets, kept among the settings. They hold no secret. */
import { InputError } from "../errors.ts";
import { storePaths } from "./paths.ts";
import { changeSetting, readSettings } from "./settings.ts";

export interface NamedTarget {
  name: string;
  /** What ssh is given. */
  destination: string;
  /** Folders to put before its `PATH`. */
  path: string[];
}

export async function readTargets(): Promise<NamedTarget[]> {
  const { targets = [] } = await readSettings();
  if (Array.isArray(targets) && targets.every(isNamedTarget)) return targets;
  throw new InputError(
    "settings-unreadable",
    `The targets in ${storePaths().settings} cannot be read.`,
    "Each needs a name, a destination and a path. Fix them, or remove that entry.",
  );
}

export function changeTargets(change: (known: NamedTarget[]) => NamedTarget[]): Promise<void> {
  return changeSetting("targets", async () => {
    const targets = change(await readTargets());
    return targets.length > 0 ? targets : null;
  });
}

export function hasName(name: string): (target: NamedTarget) => boolean {
  return (target) => target.name.toLowerCase() === name.toLowerCase();
}

function isNamedTarget(value: Partial<NamedTarget> | null): value is NamedTarget {
  const { name, destination, path } = value ?? {};
  return (
    Array.isArray(path) && [name, destination, ...path].every((text) => typeof text === "string")
  );
}
