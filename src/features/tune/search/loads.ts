import type { Engine, Probe } from "../../../engines/engine.ts";
import { planJobs } from "../../../engines/llama/bench-jobs.ts";
import { SETTING_NAMES, SETTINGS, type SettingName } from "../../../engines/settings.ts";

const RELOADING = SETTING_NAMES.filter((name) => SETTINGS[name].reloads);

/** The probes that share each load of the model, as `measure` runs them. */
export function byLoad({ facts, traits }: Engine, probes: readonly Probe[]): Probe[][] {
  if (traits.screensInServer) return alikeIn(SETTING_NAMES, probes);
  if (traits.instrument === "embedded") return alikeIn(RELOADING, probes);
  const ik = facts.kind === "ik_llama.cpp";
  const flags = ik ? [] : ["-d", "--no-warmup"];
  const dialect = { ik, flags, faWords: true, jsonl: true, splitModes: [], defaultThreads: null };
  return planJobs(probes, dialect).map((job) => job.probes);
}

function alikeIn(names: readonly SettingName[], probes: readonly Probe[]): Probe[][] {
  const keyOf = ({ settings }: Probe): string => names.map((name) => settings[name]).join(" ");
  return [...new Set(probes.map(keyOf))].map((key) => probes.filter((one) => keyOf(one) === key));
}
