/** `tune --workload code` on trained models, beside llama-dyno's answer on the same work. */
import type { TuneRun } from "../src/index.ts";
import { readFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { localTarget } from "../src/system/target/local.ts";
import { Targets } from "./simulator/targets.ts";
import {
  compareCommands,
  draftingArguments,
  inBatches,
  requestsIn,
  trainedModel,
} from "./support/chat-by-hand.ts";
import { ratioText } from "./support/pairs.ts";
import { timedTune } from "./support/timed-tune.ts";

const CAP_MS = 1_200_000;
const { program, server, models } = await draftingArguments();

async function dynoFlags(model: string): Promise<string[]> {
  const scratch = await localTarget.scratch();
  const path = join(scratch.path, "dyno.json");
  const env = { PATH: dirname(program) + delimiter + process.env.PATH };
  await localTarget.run([{ argv: ["dyno", "tune", model, "--quick", "--json-out", path], env }], {
    timeoutMs: CAP_MS,
  });
  const text = await readFile(path, "utf8").finally(() => scratch.release());
  const won = (JSON.parse(text) as { winning_params: Record<string, unknown> }).winning_params;
  const flags = {
    "-fa": won.flash_attn ? "on" : "off",
    "-ctk": won.ct_k,
    "-ctv": won.ct_v,
    "-b": won.batch_size,
    "-ub": won.ubatch_size,
    ...(Number(won.threads) > 0 && { "-t": won.threads }),
  };
  return Object.entries(flags).flatMap(([flag, value]) => [flag, String(value)]);
}

const targets = new Targets();
for (const name of models.length > 0 ? models : ["360m", "granite", "1.7b"]) {
  // The file of a tune that has been made already saves making it again.
  const run = name.endsWith(".json")
    ? (JSON.parse(await readFile(name, "utf8")) as TuneRun)
    : (await timedTune(program, trainedModel(name), { workload: "code" })).run;
  const model = run.model.path;
  targets.note(
    `${run.model.name}, in ${(run.seconds.search + run.seconds.confirm).toFixed(0)} s`,
    run.serverCommand.slice(3).join(" "),
  );
  for (const gain of run.gains ?? []) targets.note(`  on ${gain.kind}`, ratioText(gain));
  targets.note("  on the whole", run.gain ? ratioText(run.gain) : "unknown");

  const startMs = performance.now();
  const flags = await dynoFlags(model);
  targets.note(
    `llama-dyno, in ${((performance.now() - startMs) / 1000).toFixed(0)} s`,
    flags.join(" "),
  );
  const theirs = [server, "-m", model, "-c", "4096", ...flags];
  const [ours] = await compareCommands(
    [theirs, run.serverCommand],
    inBatches(await requestsIn("code-unseen"), 2),
  );
  targets.note("  ours over it, on unseen prompts", ours ? ratioText(ours) : "");
}
