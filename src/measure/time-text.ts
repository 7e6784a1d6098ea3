/** Times a workload of text on a started endpoint. */
import { phaseSpeed } from "../engines/endpoint.ts";
import type { Engine, Workload } from "../engines/engine.ts";
import { type DraftForecast, forecastDrafting } from "./drafting/forecast.ts";
import { type Overlaps, overlapsOf } from "./load/cache-policy.ts";
import { playTraffic } from "./load/play.ts";
import { playText, type Reader } from "./text/play.ts";
import { isRandomWords, type Prompt } from "./text/prompt.ts";
import { type Measured, speedsOver } from "./text/timed-requests.ts";

export interface TextRequest {
  workload: Workload;
  /** What to send, for a workload of text. */
  prompts?: readonly Prompt[] | undefined;
  /** Also work out from the replies what n-gram drafters would have gained. */
  forecasts?: boolean;
}

export interface TimedText extends Measured {
  forecast?: DraftForecast;
  overlaps?: Overlaps;
}

export async function timeText(
  { traits }: Engine,
  { prompts = [], forecasts, workload }: TextRequest,
  reader: Reader,
): Promise<TimedText> {
  const load = workload.text?.load;
  const traffic = load && (await playTraffic(prompts, load, reader, forecasts === true));
  const played = traffic?.played ?? (await playText(prompts, reader));
  const requests = played.map(({ timed }) => timed);
  const speeds = speedsOver(requests);
  // Every reply ended at once. The speed of generation is then no part of the cost, and is timed apart.
  speeds.tg ||= phaseSpeed(
    "generation",
    await reader.endpoint.complete(reader.tokens.request("generation", 8, 0)),
  );
  const mayDraft = !reader.endpoint.textServer || traits.draftKinds?.includes("ngram-simple");
  const forecast =
    forecasts &&
    mayDraft &&
    !isRandomWords(workload.text) &&
    (await forecastDrafting(played, reader));
  const overlaps =
    forecasts && traffic && overlapsOf(traffic.order.flatMap((index) => played[index] ?? []));
  return {
    ...speeds,
    requests,
    ...(traffic && { served: traffic.served }),
    ...(forecast && { forecast }),
    ...(overlaps && { overlaps }),
  };
}
