import type { Drafting } from "./drafting.ts";
import { draftingInWords, draftingLabel } from "./drafting-text.ts";

const UNSET = new Map(Object.entries({ ncffn: "0", overrides: "none", kvOffload: "on" }));

/** A setting's value for the reader. It may be one that a later release stored. */
export function settingText(name: string, value: unknown): string {
  if (name === "drafting" && isDrafting(value)) return draftingLabel(value);
  return plainText(value === "" ? "none" : (value ?? UNSET.get(name) ?? "auto"));
}

/** The same after its label, for prose. */
export function settingWords(name: string, label: string, value: unknown): string {
  if (name === "drafting" && isDrafting(value)) return draftingInWords(value);
  return `${label} ${settingText(name, value)}`;
}

function isDrafting(value: unknown): value is Drafting | null | undefined {
  const drafters = value ?? [];
  return (
    Array.isArray(drafters) &&
    drafters.every((one: Partial<Drafting[number]> | null) => typeof one?.kind === "string")
  );
}

function plainText(value: unknown): string {
  if (typeof value === "boolean") return value ? "on" : "off";
  if (Array.isArray(value)) return value.map(plainText).join(",") || "none";
  return typeof value === "string" ? value : JSON.stringify(value);
}
