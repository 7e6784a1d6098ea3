/** What the lab's other commands give. None of these is stored. */
import type { Warning } from "../../system/events.ts";
import type { Build } from "./build/build.ts";
import type { Initialised } from "./sources/folder.ts";
import type { LabSetting, Verdict } from "./kind.ts";
import type { FORMAT } from "../../runs/run.ts";

interface Answer<Kind extends string> {
  format: typeof FORMAT;
  kind: Kind;
}

export interface LabInit extends Answer<"lab-init">, Initialised {}

export interface LabBuild extends Answer<"lab-build">, Build {
  /** What the binaries open when given no model; `null` if it could not be fetched. */
  weights: string | null;
  warnings: Warning[];
}

export interface LabCheck extends Answer<"lab-check">, LabSetting {
  variants: Verdict[];
}

export interface LabText extends Answer<"lab-text">, LabSetting, Verdict {
  tokens: number;
  /** It starts with the prompt. `null` unless the variant is correct. */
  text: string | null;
  /** Of this one run. `null` unless the variant is correct, and under emulation. */
  tokensPerSecond: number | null;
}
