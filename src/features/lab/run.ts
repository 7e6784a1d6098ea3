import { InputError } from "../../system/errors.ts";
import type { Variant } from "./build/build.ts";
import { Checker } from "./variants/check.ts";
import { verdictOf } from "./variants/result.ts";
import { type TextRequest, writeText } from "./variants/text.ts";
import { defaultModel, linkWeights } from "./weights/weights.ts";
import type { LabText } from "./answers.ts";
import { FORMAT } from "../../runs/run.ts";
import type { Target } from "../../system/target/target.ts";
import { checkSampling, checkWhole, MAX_TOKENS } from "../../system/checks.ts";
import { whileMeasuring } from "../../measure/lock.ts";
import { onTarget } from "../../system/target/on-target.ts";
import { DEFAULT_TOKENS, type LabOptions } from "./options.ts";
import { isEmulated, type Session, withSession } from "./session.ts";

export interface LabRunOptions extends LabOptions {
  prompt?: string | undefined;
  /** Default: 150. */
  tokens?: number | undefined;
  /** Default: 0.8. At 0 the likeliest token is always taken. */
  temperature?: number | undefined;
  /** Default: 1. */
  seed?: number | undefined;
  onText?: ((text: string) => void) | undefined;
}

/** The programs' own limit, which is far more than a context holds. */
const MAX_PROMPT_BYTES = 16_384;

/** Checks one variant and, if it is right, writes text with it. */
export async function labRun(name: string, options: LabRunOptions = {}): Promise<LabText> {
  const {
    prompt = "Once upon a time",
    tokens = DEFAULT_TOKENS,
    temperature = 0.8,
    seed = 1,
    onText,
  } = options;
  checkWhole("-n", tokens, 1, MAX_TOKENS);
  checkSampling(temperature, seed);
  if (Buffer.byteLength(prompt) > MAX_PROMPT_BYTES) {
    const message = `The prompt is over ${MAX_PROMPT_BYTES} bytes, which no context of GPT-2 holds.`;
    throw new InputError("prompt-too-long", message, "Shorten it.");
  }
  const request = { prompt, tokens, temperature, seed, onText };
  return onTarget(options, (target, watched) => {
    const model = watched.model ?? defaultModel(isEmulated(target, watched));
    return withSession(target, [name], { ...watched, model }, (session) =>
      whileMeasuring(target, watched, (locked) => write(locked, session, request)),
    );
  });
}

async function write(target: Target, session: Session, request: TextRequest): Promise<LabText> {
  const { build, setting } = session;
  const [variant] = session.chosen as [Variant];
  const rig = { ...session.rig, target };
  await linkWeights(target, build.buildFolder, rig.weights);
  const checker = new Checker(rig, build);
  const checked = await checker.check(variant);
  const limitMs = checker.limitMs(
    Math.min(request.prompt.length + request.tokens, MAX_PROMPT_BYTES),
  );
  const written = "fault" in checked ? checked : await writeText(rig, variant, request, limitMs);
  const header = { format: FORMAT, kind: "lab-text", ...setting, tokens: request.tokens } as const;
  if ("fault" in written) {
    return { ...header, ...verdictOf(variant, written.fault), text: null, tokensPerSecond: null };
  }
  const tokensPerSecond = build.emulated ? null : written.tokensPerSecond;
  return { ...header, ...verdictOf(variant, null), text: written.text, tokensPerSecond };
}
