import type { Command } from "commander";
import { addOutputFlags, type CommonFlags, examples } from "../flags.ts";
import { addGateFlags, type GateFlags, gateOptions } from "../gate-flags.ts";
import type { Invocation } from "../invocation.ts";
import { printJson, styleFor } from "../io.ts";

export function addCompare(program: Command, invocation: Invocation): void {
  const { io } = invocation;
  addOutputFlags(addGateFlags(program.command("compare")))
    .description("Hold one run against another: a ratio and a verdict for each figure")
    .argument("<base>", "a baseline, a run's id, or a file of ours, llama-bench's or llama-dyno's")
    .argument("<new>", "the same; a ratio above 1 says that this one is better")
    .addHelpText(
      "after",
      examples([
        ["llamatach compare 9f3a 41c7", "two stored runs, by the ends of their ids"],
        ["llamatach compare main branch", "two baselines of bench --save-baseline"],
        [
          "llamatach compare old.json new.json --fail-on-regression --threshold 3",
          "fail a CI job that is over 3% slower",
        ],
      ]),
    )
    .action(async (base: string, other: string, flags: GateFlags & CommonFlags) => {
      const { compare } = await import("../../api/compare.ts");
      const comparison = await compare(base, other, gateOptions(flags));
      if (comparison.gate?.passed === false) invocation.status = 1;
      if (flags.json) return printJson(io, comparison);
      const { renderComparison } = await import("../../report/compare.ts");
      io.stdout.write(renderComparison(comparison, styleFor(io.stdout, io)));
    });
}
