import type { TuneRun } from "../record.ts";
import type { EmitFormat } from "./formats.ts";
import { comments, type Draft, type Launch, launchOf } from "./launch.ts";
import { llamaSwap } from "./llama-swap.ts";
import { modelfile } from "./modelfile.ts";
import { preset } from "./preset.ts";
import { script } from "./script.ts";

export interface Emitted {
  format: EmitFormat;
  text: string;
  /** What the format cannot express. The text lists it too, in a comment. */
  omitted: string[];
}

const WRITERS: Readonly<Record<EmitFormat, (launch: Launch, run: TuneRun) => Draft>> = {
  script,
  "llama-swap": llamaSwap,
  preset,
  modelfile,
};

/** A tune's winner as a file for another program. It never holds a key or a token. */
export function emit(run: TuneRun, format: EmitFormat): Emitted {
  const { lines, omitted } = WRITERS[format](launchOf(run), run);
  const shebang = format === "script" ? ["#!/bin/sh"] : [];
  return {
    format,
    text: `${[...shebang, ...comments(run, omitted, format !== "modelfile"), ...lines].join("\n")}\n`,
    omitted,
  };
}
