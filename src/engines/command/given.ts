/** Reads our settings out of a command, and writes them back into it. */
import * as v from "valibot";
import type { Model } from "../../model/model.ts";
import { serverWords, spellings } from "../llama/arguments.ts";
import type { ServerDialect } from "../llama/dialect.ts";
import { OFF, ON } from "../llama/flag.ts";
import type { GivenFlags } from "../llama/spelling.ts";
import { pinsSchema } from "../schema.ts";
import { PLACEMENT, SETTINGS, type SettingName, type Settings } from "../settings.ts";
import {
  type Environment,
  type ServerCommand,
  valueOf,
  withFlag,
  withoutVariables,
} from "./command.ts";
import { readDrafting, writeDrafting } from "./drafting.ts";
import { FLAGS, type FlagName } from "./flags.ts";
import { readOverrides } from "./overrides.ts";
import { repeatable } from "./repeats.ts";

export interface Given {
  /** Drafting is as typed. The engine's `defaults` say what the build makes of it. */
  settings: Partial<Settings>;
  /** Settings that must stay as they are, each with the flag that is the reason. */
  held: { names: readonly SettingName[]; flag: string }[];
}

export function readGiven(
  command: ServerCommand,
  env: Environment,
  model: Model,
  logicalCpus: number,
  server?: ServerDialect,
): Given {
  const { layers, experts } = model.summary;
  const text = (name: string): string | undefined => valueOf(command, env, name as FlagName);
  const isOn = (name: string): boolean => ON.test(text(name) ?? "");
  const flags: GivenFlags = {
    text,
    whole: (name) => (/^-?\d+$/.test(text(name) ?? "") ? Number(text(name)) : undefined),
    toggle(on, off) {
      const last = command.options.findLast(({ name }) => name === on || name === off)?.name;
      if ((last !== on && isOn(off)) || OFF.test(text(on) ?? "")) return false;
      return isOn(on) || undefined;
    },
    layers,
    logicalCpus,
  };
  const settings: Partial<Settings> = Object.fromEntries(
    [...spellings]
      .filter(([name]) => SETTINGS[name].needs !== "experts" || experts > 0)
      .map(([name, spelling]) => [name, spelling.read?.(flags)] as const)
      // A value such as the -1 of `-b -1` would make the stored run unreadable.
      .filter(([name, value]) => value !== undefined && v.is(pinsSchema, { [name]: value })),
  );
  const drafting = readDrafting(command, env);
  if (drafting.length > 0) settings.drafting = drafting;
  const { placed, understood } = readOverrides(command, env, model, settings, server);
  Object.assign(settings, placed);

  const [loadMode, splitMode] = [text("loadMode"), text("splitMode")];
  // These set both sizes themselves.
  const ownSizes = command.options.find(
    ({ spelling }) => /^--.*-(default|spec)$/.test(spelling) && spelling !== "--spec-default",
  )?.spelling;
  const strange = (name: "ctk" | "ctv"): boolean => settings[name] !== text(name);
  // With -tb, prompts take their CPUs from -Cb alone.
  const promptMask = text("batchMask") ?? (text("threadsBatch") ? undefined : text("cpuMask"));
  const ownPromptCpus = promptMask !== text("cpuMask");
  const holds: [reason: boolean, names: readonly SettingName[], flag: string][] = [
    [!understood, PLACEMENT, "--override-tensor"],
    [splitMode !== settings.splitMode, ["split", "splitMode"], `--split-mode ${splitMode}`],
    [ownPromptCpus, ["cpuMask"], "--cpu-mask"],
    [text("devices") !== undefined, ["cpuOnly"], "--device"],
    [strange("ctk"), ["fa", "ctk", "ctv"], `--cache-type-k ${text("ctk")}`],
    [strange("ctv"), ["fa", "ctk", "ctv"], `--cache-type-v ${text("ctv")}`],
    // An input must fit one micro-batch, and a smaller cache would change its vector.
    [
      isOn("embeddings") || isOn("reranking"),
      ["batch", "ubatch", "ctk", "ctv"],
      isOn("reranking") ? "--reranking" : "--embeddings",
    ],
    [ownSizes !== undefined, ["batch", "ubatch"], ownSizes ?? ""],
    [isOn("lock"), ["mmap"], "--mlock"],
    [/mlock|dio/.test(loadMode ?? ""), ["mmap"], `--load-mode ${loadMode}`],
  ];
  return {
    settings,
    held: holds.flatMap(([reason, names, flag]) => (reason ? { names, flag } : [])),
  };
}

/** One of these may be spelled with the flag of another. */
const BY_TENSOR: readonly SettingName[] = ["overrides", "ncmoe", "ncffn"];

/** Writes the settings in `names` into the command, and touches nothing else. */
export function writeSettings(
  command: ServerCommand,
  env: Environment,
  settings: Settings,
  names: readonly SettingName[],
  dialect: ServerDialect,
): ServerCommand {
  const others = names.filter((name) => !BY_TENSOR.includes(name));
  const places = others.length < names.length;
  // A rule for a device beats a count only if it comes first, so then the counts go to the end.
  const reorders = places && /=(?!CPU(,|$))/.test(settings.overrides ?? "");
  const first = reorders ? withFlag(command, ["ncmoe", "allExperts", "ncffn"], []) : command;
  return [...others, ...(places ? BY_TENSOR : [])].reduce((edited, name) => {
    const words = serverWords(name, settings, dialect);
    if (name === "drafting")
      return writeDrafting(edited, env, settings.drafting ?? [], words, dialect.drafting);
    const flags = Object.keys(spellings.get(name)?.flags ?? {}) as FlagName[];
    const written = withFlag(edited, flags, words);
    // A flag beats its own variable, unless the two add up or the flag is taken out.
    const stale = flags
      .filter(
        (flag) => !written.options.some((one) => one.name === flag && !repeatable(one.spelling)),
      )
      .flatMap((flag) => FLAGS[flag].variable ?? []);
    return withoutVariables(written, env, stale);
  }, first);
}
