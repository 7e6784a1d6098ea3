/** Turns the settings that a user asked for into whole settings for one engine. */

import { InputError } from "../system/errors.ts";
import type { Warning } from "../system/events.ts";
import type { Engine } from "../engines/engine.ts";
import { EMBEDDED } from "../engines/locate.ts";
import {
  MAX_THREADS,
  SETTINGS,
  type SettingName,
  type Settings,
  SPLIT_MODES,
  settingsProblem,
} from "../engines/settings.ts";
import type { Cpu } from "../hardware/hardware.ts";
import { automaticThreads } from "../hardware/threads.ts";
import { CACHE_TYPES, type Model } from "../model/model.ts";
import { badOption, checkChoice, checkWhole, given } from "../system/checks.ts";

/** As `Settings`, but a thread count of 0 is automatic. */
export type AskedSettings = { [Name in SettingName]?: Settings[Name] | undefined };

const DEFAULTS = { ngl: 99, fa: true, ctk: "f16", ctv: "f16", batch: 512, ubatch: 512 } as const;
const IK_ONLY = ["fmoe", "rtr", "amb"] as const;
const MAX_LAYERS = 9999;
const MAX_BATCH = 65_536;
const MAX_AMB_MIB = 1_048_576;

/** All that can be refused without the model or an engine. `ids` are from `locateEngines`. */
export function checkSettings(asked: AskedSettings, ids: readonly string[]): void {
  checkWhole("--ngl", asked.ngl, 0, MAX_LAYERS);
  checkWhole("--n-cpu-moe", asked.ncmoe, 0, MAX_LAYERS);
  checkWhole("--batch", asked.batch, 1, MAX_BATCH);
  checkWhole("--ubatch", asked.ubatch, 1, MAX_BATCH);
  checkWhole("--threads", asked.threads, 0, MAX_THREADS);
  checkWhole("--threads-batch", asked.threadsBatch, 0, MAX_THREADS);
  checkWhole("--amb-size", asked.amb ?? undefined, 0, MAX_AMB_MIB);
  checkChoice("--ctk", asked.ctk, CACHE_TYPES);
  checkChoice("--ctv", asked.ctv, CACHE_TYPES);
  checkChoice("--split-mode", asked.splitMode, SPLIT_MODES);
  const { split, batch = MAX_BATCH, ubatch = 1 } = asked;
  if (split && !(split.every((n) => Number.isFinite(n) && n >= 0) && split.some((n) => n > 0))) {
    throw badOption("--tensor-split", split.join(","), "a share for each device, such as 3,1");
  }
  if (ubatch > batch) {
    const message = `A micro-batch of ${ubatch} does not fit in a batch of ${batch}.`;
    throw new InputError("bad-option", message, `Use --batch ${ubatch} or --ubatch ${batch}.`);
  }
  const ikSetting = IK_ONLY.find((name) => (asked[name] ?? null) !== null);
  if (ikSetting && ids.includes(EMBEDDED)) throw lacks(EMBEDDED, ikSetting, false);
}

/** Lays `asked` over a stored winner's settings, or over bench's defaults. */
export function mergeSettings(
  asked: AskedSettings,
  stored: Settings | null,
  model: Model,
): AskedSettings {
  const merged = { ...DEFAULTS, ...stored, ...given(asked) };
  if (asked.batch === undefined) merged.batch = Math.max(merged.batch, merged.ubatch);
  else merged.ubatch = Math.min(merged.batch, merged.ubatch);
  if (asked.threads !== undefined) merged.threadsBatch = asked.threadsBatch ?? asked.threads;
  const problem = settingsProblem(merged, model);
  if (!problem) return merged;
  const needsFlash = !merged.fa && merged.ctv !== "f16";
  const fix = needsFlash ? "Leave out --no-fa, or use --ctv f16." : "Use --ctk f16 --ctv f16.";
  throw new InputError("bad-setting", problem, fix);
}

/** `wanted` is from `mergeSettings`; `asked` is what the user gave of it. */
export function settingsFor(
  engine: Engine,
  { model, cpu }: { model: Model; cpu: Cpu },
  wanted: AskedSettings,
  asked: AskedSettings,
): { settings: Settings; warnings: Warning[] } {
  const { facts } = engine;
  const has = (name: SettingName): boolean => facts.settings.includes(name);
  const dense = model.summary.experts === 0;
  const defaults = engine.defaults(model);
  const threads = wanted.threads || automaticThreads(cpu);
  const settings: Settings = {
    ...defaults,
    ...given(wanted),
    threads,
    threadsBatch: wanted.threadsBatch || threads,
    fmoe: has("fmoe") && !dense ? (wanted.fmoe ?? true) : null,
    rtr: has("rtr") ? (wanted.rtr ?? false) : null,
    amb: has("amb") ? (wanted.amb ?? 0) : null,
    ...(dense && { ncmoe: 0 }),
  };
  const warnings: Warning[] = [];
  const ikSetting = IK_ONLY.find((name) => (asked[name] ?? null) !== null && !has(name));
  if (ikSetting) throw lacks(facts.id, ikSetting, facts.kind === "ik_llama.cpp");
  if (dense && (asked.fmoe || asked.ncmoe)) {
    const message = "This model has no experts, so the flags for them are skipped.";
    warnings.push({ id: "dense-model", message });
  }
  if (!has("batch") && settings.batch !== settings.ubatch) {
    const message = `The embedded engine has one batch size, so it runs with ${settings.ubatch}. Set that with --ubatch.`;
    if (asked.batch !== undefined) warnings.push({ id: "one-batch-size", message });
    settings.batch = settings.ubatch;
  }
  const neutral = { ...defaults, batch: settings.ubatch, threadsBatch: threads };
  for (const name of Object.keys(settings) as SettingName[]) {
    if (!has(name) && settings[name] !== neutral[name]) throw lacks(facts.id, name, false);
  }
  checkDevices(engine, settings);
  if (Math.max(threads, settings.threadsBatch) > cpu.usableThreads) {
    const message = `More threads than the ${cpu.usableThreads} usable here can be many times slower.`;
    warnings.push({ id: "too-many-threads", message });
  }
  return { settings, warnings };
}

function checkDevices({ facts, traits }: Engine, { split, splitMode }: Settings): void {
  if (splitMode !== "layer" && !traits.splitModes.includes(splitMode)) {
    throw badOption(
      "--split-mode",
      splitMode,
      `one that this build has: ${traits.splitModes.join(", ")}`,
    );
  }
  if (split && facts.devices && split.length > facts.devices.length) {
    const needed = `no more shares than the build has devices, which is ${facts.devices.length}`;
    throw badOption("--tensor-split", split.join(","), needed);
  }
}

function lacks(id: string, name: SettingName, isIk: boolean): InputError {
  const { flag } = SETTINGS[name];
  const engine = id === EMBEDDED ? "the embedded engine" : id;
  const [message, fix] =
    IK_ONLY.some((ikName) => ikName === name) && !isIk
      ? [
          `${flag} is a switch of ik_llama.cpp, and ${engine} is not that.`,
          "a build of ik_llama.cpp",
        ]
      : [`${flag} is not something that ${engine} can set.`, "a recent llama.cpp build"];
  return new InputError("engine-lacks-setting", message, `Leave it out, or give --engine ${fix}.`);
}
