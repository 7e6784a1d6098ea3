/** Which commands follow each of the lab's. They keep its folder, machine, model and threads. */
import { isAbsolute, join, relative } from "node:path";
import { SCALAR, USER } from "../sources/recipe.ts";
import { type LabRun, fastestFirst } from "../kind.ts";
import type { Step } from "../../../report/next.ts";
import type { LabBuild, LabCheck, LabInit } from "../results.ts";
import type { LabFlags } from "../action.ts";
import { step } from "../../../terminal/next-steps.ts";
import { flagWords } from "../../../system/wording.ts";

export function afterInit({ folder }: LabInit): Step[] {
  return [step("Build it", "lab", "build", sameLab(folder, {}))];
}

export function afterBuild(build: LabBuild, flags: LabFlags): Step[] {
  const compiled = build.variants.filter(({ fault }) => !fault);
  const first = compiled.find(({ name }) => name === SCALAR) ?? compiled[0];
  if (!first || !build.weights) return [];
  const same = sameLab(build.folder, flags);
  return [
    flags.target || build.emulated
      ? step("Run one", "lab", "run", first.name, same)
      : ["Run one", [builtPath(build, first.name, flags.target), "-n", "20"]],
    step("Compare them", "lab", "compare", same),
  ];
}

export function afterCheck({ variants, folder }: LabCheck, flags: LabFlags): Step[] {
  if (variants.some(({ fault }) => fault)) return [];
  return [step("Compare them", "lab", "compare", sameLab(folder, flags))];
}

export function afterCompare(run: LabRun, flags: LabFlags): Step[] {
  const studied =
    run.variants.find(({ name, correct }) => name === USER && correct) ?? fastestFirst(run)[0];
  const program = builtPath(run, studied?.name ?? SCALAR, flags.target);
  const where = flagWords({ "--target": flags.target, "--sve-bits": flags.sveBits });
  const work = run.emulated ? ["-n", "1", "a"] : ["-n", "30"];
  // An emulated mix counts the loading too, which outweighs one token.
  const only = run.emulated ? ["--function", "matmul"] : [];
  return [
    step("Hot loops", "mix", where, only, "--", program, work),
    step("On each save", "lab", "compare", "--watch", sameLab(run.folder, flags)),
    ...(flags.output ? [] : [step("As a page", "report", run.id, "-o", "lab.html")]),
  ];
}

/** Relative to the current folder if it is inside it. A shell takes it for a path, even as a program. */
export function shortPath(path: string): string {
  const short = relative(process.cwd(), path);
  if (short.startsWith("..") || isAbsolute(short)) return path;
  return short.startsWith("-") ? `./${short}` : short || ".";
}

export function builtPath(build: { buildFolder: string }, name: string, target?: string): string {
  const path = join(build.buildFolder, name);
  return target ? path : shortPath(path);
}

function sameLab(folder: string, flags: LabFlags): string[] {
  const dir = shortPath(folder);
  return flagWords({
    "--target": flags.target,
    "--dir": [".", "gpt2-lab"].includes(dir) ? undefined : dir,
    "--arch": flags.arch,
    "--model": flags.model,
    "--threads": flags.threads,
    "--sve-bits": flags.sveBits,
  });
}
