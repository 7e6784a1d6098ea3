/** Fits a workload of text to the context, and `mixed` also to the machine's speed. */
import type { Workload } from "../../engines/schema.ts";
import type { Model } from "../../model/model.ts";
import type { Warning } from "../../system/events.ts";
import { wholePercent } from "../../system/wording.ts";
import type { Speeds } from "../driver.ts";
import { workloadSeconds } from "../pace.ts";
import { checkCtx, defaultCtx } from "../workload.ts";
import { tooLong } from "./play.ts";
import { estimateLengths, type Texts, totalTokens, withPrompts } from "./prompt.ts";

/** How far a count of tokens may lie from its estimate: for growing a context, and for a quick refusal. */
const ESTIMATE_ERROR = { builtIn: 1.1, own: 1.6, refusing: 2 } as const;
const SCALES = [1, 0.8, 0.65, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1];

export interface TextRequest {
  /** The tokens that one request may use. Without it, the context grows to hold the text. */
  ctx?: number | undefined;
  /** Of a run that is replayed. */
  scale?: number | undefined;
}

export function chooseText(
  texts: Texts,
  { ctx: asked, scale = 1 }: TextRequest,
  model: Model,
  ctxName: string,
): { workload: Workload; warnings: Warning[] } {
  if (asked !== undefined) checkCtx(asked, model);
  const prompts = [...texts.search, ...texts.rounds.flat()];
  const own = texts.id.path !== undefined;
  const longest = Math.max(...prompts.map((prompt) => totalTokens(estimateLengths(prompt))));
  const wanted = Math.ceil((longest * ESTIMATE_ERROR[own ? "own" : "builtIn"]) / 256) * 256;
  const limit = model.summary.contextLimit ?? Infinity;
  const ctx = asked ?? Math.min(limit, Math.max(defaultCtx(model), wanted));

  for (const prompt of own ? prompts : []) {
    const { depth, promptTokens } = estimateLengths(prompt);
    const exact = prompt.exactly?.promptTokens !== undefined;
    const least =
      depth / (prompt.exactly ? 1 : ESTIMATE_ERROR.refusing) +
      promptTokens / (exact ? 1 : ESTIMATE_ERROR.refusing);
    if (least > ctx) throw tooLong(prompt, `about ${depth + promptTokens}`, ctx);
  }
  const text = { ...texts.id, requests: 1, room: ctx, scale };
  const workload = withPrompts(
    { text, promptTokens: 1, genTokens: 1, depth: 0, ctx },
    texts.rounds[0] ?? [],
  );
  const message = `The ${text.name} workload is shortened to fit the ${ctx} tokens of ${ctxName}.`;
  const shortened = !own && scale === 1 && longest > ctx;
  return { workload, warnings: shortened ? [{ id: "workload-fitted", message }] : [] };
}

/** `mixed`, short enough that one process answers it in about this long. `null` if it is that already. */
export function fitToSpeed(
  texts: Texts,
  workload: Workload,
  pace: Speeds,
  seconds: number,
): { workload: Workload; warning: Warning } | null {
  const { text } = workload;
  if (text?.name !== "mixed" || text.scale < 1) return null;
  const options = SCALES.map((scale) =>
    withPrompts({ ...workload, text: { ...text, scale } }, texts.rounds[0] ?? []),
  );
  const fitted = options.find((one) => workloadSeconds(one, pace) <= seconds) ?? options.at(-1);
  if (!fitted?.text || fitted.text.scale === 1) return null;
  const message = `To save time, the test's requests are cut to ${wholePercent(fitted.text.scale)} of their length, which hides some of what drafting (speculative decoding) can gain. For whole requests, add --workload with chat, code, rag or agent.`;
  return { workload: fitted, warning: { id: "workload-shortened", message } };
}
