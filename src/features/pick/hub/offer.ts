/** What follows a forecast: the files that are worth fetching, and the command that measures them. */
import { flagWords } from "../../../system/wording.ts";
import { DEFAULT_MAX_KLD } from "../../../measure/quality/divergence.ts";
import { type Block, lead, listed, note, paragraph } from "../../../report/document/document.ts";
import type { Step } from "../../../report/next.ts";
import { workloadFlags } from "../../../report/sections/command.ts";
import { formatBytes } from "../../../system/units.ts";
import { askYesNo, canAsk } from "../../../terminal/ask.ts";
import type { Io } from "../../../terminal/io.ts";
import { sameMachine, step } from "../../../terminal/next-steps.ts";
import { candidateNamed, type PickRun } from "../kind.ts";
import { shortNames } from "../report/wording.ts";

/** Empty unless `run` is a forecast. */
export function offerBlocks(run: PickRun): (Block | null)[] {
  const { hub, candidates, goal, workload } = run;
  if (!hub) return [];
  if (hub.offered.length === 0)
    return [
      lead(`No file fits at a context of ${workload.ctx}. Try a smaller one, or a smaller model.`),
    ];
  const files = hub.offered.map(({ name, fetchBytes }) => {
    return `${shortNames(run)(name)} (${fetchBytes > 0 ? formatBytes(fetchBytes) : "already here"})`;
  });
  const { minSpeed } = goal;
  const speeds = candidates.flatMap(({ tg }) => tg ?? []);
  const tooSlow = minSpeed !== null && speeds.length > 0 && Math.max(...speeds) < minSpeed;
  const prompts = candidates.every(({ pp, tg }) => tg === null || pp !== null);
  const method = `Speed is of ${prompts ? "whole requests" : "generation"}, with no drafting, at a context of ${workload.ctx}.`;
  return [
    note(run.base !== null && method),
    paragraph(tooSlow && `No file is forecast to generate ${minSpeed} tokens a second.`),
    lead(
      files.length > 1 ? `Worth measuring: ${listed(files)}` : `Only ${files[0]} can be used.`,
      "good",
    ),
  ];
}

/** One file leaves nothing to pick, so it is tuned. */
export function fetchStep(run: PickRun): Step | null {
  const { hub, workload, goal, text, engines, rpc, hardware } = run;
  const specs = offeredSpecs(run);
  if (!hub || specs.length === 0) return null;
  const shared = [
    ...workloadFlags(workload, run.id),
    ...(workload.text ? [] : ["--ctx", String(workload.ctx)]),
    ...engines.flatMap(({ id }) => ["--engine", id]),
    ...(rpc.length > 0 ? ["--rpc", rpc.join(",")] : []),
    ...sameMachine(hardware),
    ...(hardware.system.target ? ["--copy-model"] : []),
  ];
  const fetching = fetchBytesOf(run) > 0 ? `Fetch ${formatBytes(fetchBytesOf(run))} and ` : "Now ";
  if (specs.length === 1) return step(`${fetching}tune`, "tune", specs, shared);
  const isUsual = goal.minSpeed === null && goal.maxKld === DEFAULT_MAX_KLD.file;
  const own = {
    "--max-kld": isUsual ? null : goal.maxKld,
    "--min-speed": goal.minSpeed,
    "--reference": hub.reference,
    "--text": text?.path ?? null,
  };
  return step(`${fetching}measure`, "pick", specs, flagWords(own), shared);
}

/** The files to measure, if the user is there to be asked and agrees. */
export async function agreedSpecs(run: PickRun, io: Io): Promise<string[] | null> {
  const specs = offeredSpecs(run);
  if (specs.length < 2 || !canAsk(io)) return null;
  const bytes = fetchBytesOf(run);
  const reference = run.hub?.reference?.startsWith("hf:") ? " and the reference," : "";
  const question =
    bytes > 0
      ? `Fetch ${formatBytes(bytes)}${reference} and measure them now?`
      : "Measure them now?";
  return (await askYesNo(io, question)) ? specs : null;
}

function offeredSpecs(run: PickRun): string[] {
  return (run.hub?.offered ?? []).flatMap(
    ({ name }) => candidateNamed(run, name)?.model.path ?? [],
  );
}

function fetchBytesOf({ hub }: PickRun): number {
  return (hub?.offered ?? []).reduce((sum, { fetchBytes }) => sum + fetchBytes, 0);
}
