import { InvalidArgumentError } from "commander";
import type { AskedSettings } from "../../measure/asked-settings.ts";
import type { SettingName } from "../../engines/settings.ts";
import { lowerCase, shares, tokens, whole } from "../../terminal/flags/values.ts";

type Reader = (text: string) => unknown;

function onOrOff(text: string): boolean {
  if (/^(on|true|yes|1)$/i.test(text)) return true;
  if (/^(off|false|no|0)$/i.test(text)) return false;
  throw new InvalidArgumentError("Give on or off.");
}

/** First the name of `bench`'s flag, then llama.cpp's. */
const PINS: readonly [names: string[], settings: SettingName[], read: Reader][] = [
  [["ngl", "n-gpu-layers"], ["ngl"], whole],
  [["n-cpu-moe", "ncmoe"], ["ncmoe"], whole],
  [["cpu-only"], ["cpuOnly"], onOrOff],
  [["tensor-split", "ts"], ["split"], shares],
  [["split-mode", "sm"], ["splitMode"], lowerCase],
  [["mmap"], ["mmap"], onOrOff],
  [["fa", "flash-attn"], ["fa"], onOrOff],
  [["ctk", "cache-type-k"], ["ctk"], lowerCase],
  [["ctv", "cache-type-v"], ["ctv"], lowerCase],
  [["cache"], ["ctk", "ctv"], lowerCase],
  [["batch", "b", "batch-size"], ["batch"], tokens],
  [["ubatch", "ub", "ubatch-size"], ["ubatch"], tokens],
  [["threads", "t"], ["threads"], whole],
  [["threads-batch", "tb"], ["threadsBatch"], whole],
  [["fmoe"], ["fmoe"], onOrOff],
  [["rtr"], ["rtr"], onOrOff],
  [["amb", "amb-size"], ["amb"], whole],
];

/** Adds one `NAME=VALUE` to the pins so far. */
export function pin(text: string, earlier: AskedSettings = {}): AskedSettings {
  const [, written = "", value] = /^-*([^=]*)=(.+)$/s.exec(text.trim()) ?? [];
  const name = written.trim().toLowerCase().replaceAll("_", "-");
  const [, settings, read] = PINS.find(([names]) => names.includes(name)) ?? [];
  if (!settings || !read || value === undefined) {
    const names = PINS.map(([[first]]) => first).join(", ");
    throw new InvalidArgumentError(`Give NAME=VALUE, where NAME is one of ${names}.`);
  }
  return { ...earlier, ...Object.fromEntries(settings.map((one) => [one, read(value.trim())])) };
}
