/** On text that repeats nothing, does `tune` claim a gain from drafting, or keep a drafter that harms? */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { tune } from "../src/index.ts";
import { seededRandom, shuffled } from "../src/system/random.ts";
import { localTarget } from "../src/system/target/local.ts";
import { Targets } from "./simulator/targets.ts";
import {
  type ChatRequest,
  compareCommands,
  draftingArguments,
  inBatches,
  requestsIn,
  trainedModel,
} from "./support/chat-by-hand.ts";
import { ratioText } from "./support/pairs.ts";

const TUNES = 10;
const { program, server, models } = await draftingArguments();
const model = trainedModel(models[0] ?? "360m");
const plain = [server, "-m", model, "-c", "4096"];
const fiction = await requestsIn("fiction");
const scratch = await localTarget.scratch();

async function optionsFor(
  requests: readonly ChatRequest[],
): Promise<{ workload: string; fresh: true; hash: false }> {
  const workload = join(scratch.path, "fiction.jsonl");
  await writeFile(workload, requests.map((request) => JSON.stringify(request)).join("\n"));
  return { workload, fresh: true, hash: false };
}

const targets = new Targets();
let denied = 0;
for (let seed = 1; seed <= TUNES; seed++) {
  const dealt = shuffled(fiction, seededRandom(seed));
  const run = await tune(model, { ...(await optionsFor(dealt.slice(0, 12))), engines: [program] });
  const tried = run.trials.filter(({ settings }) => settings.drafting?.length).length;
  const claims = Boolean(run.winner.settings.drafting?.length);
  const [check] = claims
    ? await compareCommands([plain, run.serverCommand], inBatches(dealt.slice(12), 2))
    : [];
  if (check && check.ratio <= 1) denied++;
  const outcome =
    check && run.gain
      ? `claims ${ratioText(run.gain)}, checked ${ratioText(check)}`
      : "claims none";
  targets.note(`Tune ${seed}, ${tried} drafters loaded`, outcome);
}
targets.atMost("Claims that a fresh check denies", denied, 0);

// ngram-mod would draft the whole reply to a prompt that its process has seen.
const once = await optionsFor([...fiction.slice(0, 1), ...fiction.slice(0, 1)]);
const repeated = await tune({ command: [...plain, "--spec-type", "ngram-mod"] }, once);
const own = repeated.trials.find(
  ({ stage, settings }) => stage === "drafting" && settings.drafting?.length,
);
targets.atMost(
  "ngram-mod on one repeated prompt",
  own?.ratio ?? Infinity,
  1.1,
  (ratio) => `${ratio.toFixed(2)}x`,
);

const harmful = [
  ...plain,
  "--spec-type",
  "draft-simple",
  "-md",
  trainedModel("135m"),
  "--spec-draft-n-max",
  "8",
];
const run = await tune({ command: harmful }, await optionsFor(fiction.slice(0, 12)));
targets.note("Against a harmful draft model", run.gain ? ratioText(run.gain) : "unknown");
targets.atMost("  times that it is kept", Number(run.serverCommand.includes("-md")), 0);
await scratch.release();
process.exitCode = targets.missed ? 1 : 0;
