import { pickSettings } from "../../../engines/compare-settings.ts";
import { draftingText } from "../../../engines/drafting-text.ts";
import { PLACEMENT, SETTING_NAMES, SETTINGS, type Settings } from "../../../engines/settings.ts";

export type Pins = Partial<Settings>;

export function hasPins(pins: Pins): boolean {
  return Object.keys(pins).length > 0;
}

/** A pinned micro-batch raises the batch, and a pinned batch caps the micro-batch. */
export function withPins(settings: Settings, pins: Pins): Settings {
  if (!hasPins(pins)) return settings;
  const pinned = { ...settings, ...pins };
  if (pins.batch === undefined) pinned.batch = Math.max(pinned.batch, pins.ubatch ?? 0);
  else if (pins.ubatch === undefined) pinned.ubatch = Math.min(pinned.ubatch, pins.batch);
  return pinned;
}

/** Those of these settings that say where the model goes. */
export function placementOf(settings: Pins): Pins {
  return pickSettings(settings, PLACEMENT);
}

/** As `--pin` takes them. */
export function spellPins(pins: Pins): string {
  const spelled = { ...pins, drafting: draftingText(pins.drafting) };
  return SETTING_NAMES.filter((name) => pins[name] !== undefined)
    .map((name) => `${SETTINGS[name].names[0]}=${String(spelled[name])}`)
    .join(", ");
}
