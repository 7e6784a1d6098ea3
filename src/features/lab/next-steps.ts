/** Which commands follow each of the lab's. They keep its folder, machine, model and threads. */
import { SCALAR, USER } from "./sources/recipe.ts";
import { ranked } from "./report/answer.ts";
import { builtPath, shortPath, type View } from "./report/view.ts";
import type { Step } from "../../report/next.ts";
import type { LabRun } from "./record.ts";
import type { LabBuild, LabCheck, LabInit } from "./answers.ts";
import type { LabFlags } from "./action.ts";
import { step } from "../../terminal/next-steps.ts";

export function afterInit({ folder }: LabInit, view: View): Step[] {
  return [step("Build it", "lab", "build", sameLab(folder, {}, view))];
}

export function afterBuild(build: LabBuild, view: View, flags: LabFlags): Step[] {
  const compiled = build.variants.filter(({ fault }) => !fault);
  const first = compiled.find(({ name }) => name === SCALAR) ?? compiled[0];
  if (!first || !build.weights) return [];
  const same = sameLab(build.folder, flags, view);
  return [
    view.target || build.emulated
      ? step("Run one", "lab", "run", first.name, same)
      : ["Run one", [builtPath(build, first.name, view), "-n", "20"]],
    step("Compare them", "lab", "compare", same),
  ];
}

export function afterCheck({ variants, folder }: LabCheck, view: View, flags: LabFlags): Step[] {
  if (variants.some(({ fault }) => fault)) return [];
  return [step("Compare them", "lab", "compare", sameLab(folder, flags, view))];
}

export function afterCompare(run: LabRun, view: View, flags: LabFlags): Step[] {
  const studied =
    run.variants.find(({ name, correct }) => name === USER && correct) ?? ranked(run)[0];
  const program = builtPath(run, studied?.name ?? SCALAR, view);
  const where = given({ "--target": flags.target, "--sve-bits": flags.sveBits });
  const work = run.emulated ? ["-n", "1", "a"] : ["-n", "30"];
  // An emulated mix counts the loading too, which outweighs one token.
  const only = run.emulated ? ["--function", "matmul"] : [];
  return [
    step("Hot loops", "mix", where, only, "--", program, work),
    step("On each save", "lab", "compare", "--watch", sameLab(run.folder, flags, view)),
    ...(flags.output ? [] : [step("As a page", "report", run.id, "-o", "lab.html")]),
  ];
}

function sameLab(folder: string, flags: LabFlags, view: View): string[] {
  const dir = shortPath(folder, view);
  return given({
    "--target": flags.target,
    "--dir": [".", "gpt2-lab"].includes(dir) ? undefined : dir,
    "--arch": flags.arch,
    "--model": flags.model,
    "--threads": flags.threads,
    "--sve-bits": flags.sveBits,
  });
}

function given(flags: Record<string, string | number | undefined>): string[] {
  return Object.entries(flags).flatMap(([flag, value]) => (value ? [flag, String(value)] : []));
}
