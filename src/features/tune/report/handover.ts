/** How to apply a result on its engine, and what a race of engines found. */
import type { HandoverStep } from "../../../engines/schema.ts";
import { type Block, fieldList, lead, paragraph } from "../../../report/document/document.ts";
import { commandBlock } from "../../../report/sections/command.ts";
import type { Shell } from "../../../report/shell-names.ts";
import { engineLabel, modelLabel, ratioInterval, times } from "../../../report/wording.ts";
import type { TuneRun } from "../record.ts";

type Applied = Pick<TuneRun, "serverCommand" | "handover">;

/** The steps of an engine that has some, or else the command. */
export function applyBlocks(
  run: TuneRun,
  { serverCommand, handover }: Applied,
  shell: Shell,
): (Block | null)[] {
  if (!handover) return [commandBlock(serverCommand, shell, run.environment, run.source?.written)];
  return handover
    .filter(({ text }) => text)
    .flatMap(({ text, file, argv, values }: HandoverStep) => [
      paragraph(text),
      file ? { type: "code" as const, language: file.format, lines: file.lines } : null,
      paragraph(file && argv && "Then run:"),
      argv ? commandBlock(argv, shell) : null,
      values ? fieldList(values.map(({ label, value }) => [`  ${label}`, value])) : null,
    ]);
}

/** Whether the winner is on another engine than the baseline. */
export function switched({ switching, winner }: TuneRun): boolean {
  return switching !== undefined && winner.engine !== switching.stay.engine;
}

/** What stands before the winner: the side of a race that did not win. */
export function otherSideBlocks(run: TuneRun, shell: Shell): (Block | null)[] {
  if (!run.switching) return [];
  const { stay, move } = run.switching;
  const [own, other] = [stay, move].map(({ engine }) => engineLabel(engine, run.engines));
  if (!switched(run)) {
    const verdict =
      move.gain.verdict === "faster" ? "is set aside, though" : "is not proven faster:";
    const text = `Stay on ${own}. Switching to ${other} ${verdict} it ran at ${times(move.gain.ratio)} the speed (${ratioInterval(move.gain)}).`;
    return [lead(text), paragraph(weightsText(run))];
  }
  if (!stay.changed)
    return [
      paragraph(`If you stay on ${own}, change nothing: none of its settings is proven faster.`),
    ];
  const gain =
    stay.gain &&
    `, which is ${times(stay.gain.ratio)} as fast as now (${ratioInterval(stay.gain)})`;
  return [lead(`The best way to stay on ${own}${gain ?? ""}:`), ...applyBlocks(run, stay, shell)];
}

/** Leads into the headline of a winner on another engine. */
export function switchText(run: TuneRun): string | null {
  if (!run.switching || !switched(run)) return null;
  const { stay, move } = run.switching;
  const [own, other] = [stay, move].map(({ engine }) => engineLabel(engine, run.engines));
  const gain = stay.changed
    ? ` It is ${times(move.gain.ratio)} as fast as the best on ${own} (${ratioInterval(move.gain)}).`
    : "";
  return `For the most speed, switch to ${other}.${gain} ${weightsText(run) ?? ""}`.trim();
}

function weightsText({ switching }: TuneRun): string | null {
  const [ours, theirs] = [switching?.stay.model, switching?.move.model];
  if (!ours || !theirs || ours.path === theirs.path) return null;
  return `The weights are different, and so may be the answers: ${modelLabel(theirs)}, against ${modelLabel(ours)}.`;
}
