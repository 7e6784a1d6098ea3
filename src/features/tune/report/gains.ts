/** What a tune on text found for each kind of it, and what drafting means for the output. */
import { attached, type Block, lead, note, paragraph } from "../../../report/document/document.ts";
import { ratioInterval, times } from "../../../report/wording.ts";
import { wholePercent } from "../../../system/wording.ts";
import type { KindGain, TuneRun } from "../record.ts";
import { baselineName, baselineWon, isRivalled } from "./verdict.ts";

const VERDICTS: Readonly<Record<KindGain["verdict"], string>> = {
  faster: "faster",
  slower: "slower",
  "no-change": "no change",
  inconclusive: "not proven",
};
/** A forecast below this is not worth another tune. */
const NOTABLE_FORECAST = 1.05;

export function gainsBlocks(run: TuneRun): (Block | null)[] {
  const { gains = [] } = run;
  const drafted = gains.some(({ accepted }) => accepted !== null);
  if (!isRivalled(run) || (gains.length < 2 && !drafted)) return [];
  const heading = ["Kind of text", "Speed", "95% interval", "Verdict"];
  const table: Block = {
    type: "table",
    heading: drafted ? [...heading, "Drafts accepted"] : heading,
    align: drafted ? "lrrlr" : "lrrl",
    rows: gains.map((gain) => ({
      cells: [
        gain.kind,
        times(gain.ratio),
        gain.low === null ? "-" : ratioInterval(gain).replace("95% interval ", ""),
        VERDICTS[gain.verdict],
        ...(drafted ? [gain.accepted === null ? "-" : wholePercent(gain.accepted)] : []),
      ],
      tone: gain.verdict === "faster" ? "good" : gain.verdict === "slower" ? "warn" : "plain",
    })),
  };
  if (!baselineWon(run)) return [table];
  return [paragraph(`The best other setting, against ${baselineName(run)}:`), attached(table)];
}

export function wordsNote({ winner, baseline }: TuneRun): Block | null {
  const added = winner.settings.drafting?.length && !baseline?.settings.drafting?.length;
  return note(
    Boolean(added) &&
      "The model checks every drafted token, so answers are as good. Their exact words can differ, even at temperature 0, since batches round differently.",
  );
}

/** What a llama-server would add to a tune that had none, or none that drafts. */
export function serverAdvice({ forecast, embeddedOptions }: TuneRun): Block | null {
  const gains = forecast?.gains.filter(({ ratio }) => ratio >= NOTABLE_FORECAST) ?? [];
  const again = `get ${embeddedOptions ? "" : "a newer "}llama-server and tune again.`;
  if (!forecast || gains.length === 0)
    return paragraph(embeddedOptions && `To prove the command itself, ${again}`);
  const { ratio, replies = [] } = forecast;
  // A few replies do not give a second decimal.
  const about = (value: number): string => `${value.toFixed(1)}x`;
  const each = gains.map((one) => `${about(one.ratio)} on ${one.kind}`).join(", ");
  const basis =
    replies.length > 1
      ? `${replies.length} replies, which range from ${about(Math.min(...replies))} to ${about(Math.max(...replies))}`
      : "this run's text alone";
  return lead(
    `Forecast, not measured: n-gram drafting (guessing ahead from the text so far) could give about ${about(ratio)} the speed (${each}). That rests on ${basis}. To prove a gain, ${again}`,
  );
}
