import type { Command } from "commander";
import {
  addEngineFlags,
  addOutputFlags,
  type CommonFlags,
  examples,
  MODEL_HELP,
} from "../../terminal/flags/flags.ts";
import { addCtxFlag, REQUEST_GROUP } from "../../terminal/flags/request.ts";
import type { Invocation } from "../../terminal/invocation.ts";
import { printJson, styleFor } from "../../terminal/io.ts";
import { printAnswer, sameEngines, step } from "../../terminal/next-steps.ts";

export function addInfo(program: Command, { io }: Invocation): void {
  const command = program
    .command("info")
    .description("Describe a model from its header, with the memory that it needs")
    .argument("<model>", MODEL_HELP);
  addCtxFlag(command.optionsGroup(REQUEST_GROUP));
  addOutputFlags(addEngineFlags(command, "several"))
    .addHelpText(
      "after",
      examples([
        ["llamatach info model.gguf", "what is in this file"],
        ["llamatach info qwen3:8b --ctx 32k", "the memory of an Ollama model at a long context"],
      ]),
    )
    .action(async (model: string, flags: CommonFlags & { ctx?: number }) => {
      const [{ info }, { renderInfo }, { Progress }] = await Promise.all([
        import("./info.ts"),
        import("./report.ts"),
        import("../../terminal/progress.ts"),
      ]);
      const progress = new Progress(io);
      const facts = await progress.during(() =>
        info(model, {
          engines: flags.engine,
          target: flags.target,
          copyModel: flags.copyModel,
          ctx: flags.ctx,
          signal: io.signal,
          onEvent: (event) => progress.report(event),
        }),
      );
      if (flags.json) return printJson(io, facts);
      const ctx = flags.ctx === undefined ? [] : ["--ctx", String(flags.ctx)];
      await printAnswer(io, renderInfo(facts, styleFor(io.stdout, io)), [
        step("Tune it", "tune", model, ctx, sameEngines(flags)),
      ]);
    });
}
