/** What a model is examined on: a short form of its text, or a few random tokens at its depth. */
import type { Workload } from "../../../engines/engine.ts";
import type { Speeds } from "../../../measure/driver.ts";
import { workloadSeconds } from "../../../measure/pace.ts";
import { type Prompt, type Texts, withPrompts } from "../../../measure/text/prompt.ts";
import { checkCtx, defaultCtx, LENGTHS } from "../../../measure/workload.ts";
import {
  type AskedWorkload,
  readWorkload,
  settleWorkload,
  withTextToDraft,
} from "../../../runs/asked-workload.ts";
import { given } from "../../../system/checks.ts";
import { InputError } from "../../../system/errors.ts";
import type { Setup } from "../../bench/index.ts";
import type { DoctorOptions } from "../options.ts";
import { distinct } from "../../../system/distinct.ts";

/** Without text, generation is what is examined, so the prompt is only there to start it. */
export const PROMPT_TOKENS = 4;
export const GEN_TOKENS = { least: 4, most: 128 } as const;
/** What one process's requests may take. A trial has six or more. */
const SECONDS = { text: 15, random: 4 } as const;
const SCALES = [1, 0.7, 0.5, 0.35, 0.25];
/** A shorter prompt does not show what a batch costs. */
const LEAST_PROMPT_TOKENS = 64;

/** Refuses what cannot fit. Random tokens come with their context and depth. */
export async function askedWorkload(setup: Setup, options: DoctorOptions): Promise<AskedWorkload> {
  const { workload, promptFile, ctx, depth } = options;
  const { model, workload: replayed } = setup;
  const stored = workload === undefined ? replayed : given({ ctx: replayed?.ctx });
  const read = await readWorkload({ workload, promptFile, ctx, depth }, stored);
  const asked = (workload ?? depth) === undefined ? withTextToDraft(read, setup, "mixed") : read;
  if (asked.texts ?? asked.workload) {
    settleWorkload(asked, model, { serves: true });
    return asked;
  }
  const room = { depth: asked.depth ?? 0, ctx: asked.ctx ?? defaultCtx(model) };
  checkCtx(room.ctx, model);
  const left = room.ctx - room.depth;
  if (left <= PROMPT_TOKENS + GEN_TOKENS.least) {
    const message = `A depth of ${room.depth} leaves no room to generate in a context of ${room.ctx}.`;
    throw new InputError("prompt-too-long", message, "Lower --depth, or raise --ctx.");
  }
  const { promptTokens, genTokens } = { ...LENGTHS.standard, ...given(asked) };
  const fitted = (tokens: number): number =>
    Math.max(
      GEN_TOKENS.least,
      Math.min(
        tokens,
        Math.floor((tokens * (left - GEN_TOKENS.least)) / (promptTokens + genTokens)),
      ),
    );
  return { ...room, promptTokens: fitted(promptTokens), genTokens: fitted(genTokens) };
}

/** The first request of each kind, shortened for this speed. */
export function shortText(
  workload: Workload,
  { search }: Texts,
  pace: Speeds,
): { workload: Workload; prompts: Prompt[] } {
  const prompts = distinct(search, ({ kind }) => kind);
  const { text } = workload;
  // The user's own requests are sent whole.
  const scales = text?.path === undefined ? SCALES : [1];
  const forms = scales.map((scale) =>
    withPrompts(
      { ...workload, text: text && { ...text, scale: Math.min(scale, text.scale) } },
      prompts,
    ),
  );
  const fitted = forms.find((form) => workloadSeconds(form, pace) <= SECONDS.text);
  return { workload: fitted ?? forms.at(-1) ?? workload, prompts };
}

/** A request of random tokens with these proportions, shortened for this speed. */
export function shortRequest(workload: Workload, pace: Speeds): Workload {
  const { promptTokens, genTokens } = workload;
  const affordable = SECONDS.random / workloadSeconds({ ...workload, depth: 0 }, pace);
  const share = Math.min(1, Math.max(affordable, LEAST_PROMPT_TOKENS / promptTokens));
  return {
    ...workload,
    promptTokens: Math.ceil(share * promptTokens),
    genTokens: Math.max(2, Math.ceil(share * genTokens)),
  };
}
