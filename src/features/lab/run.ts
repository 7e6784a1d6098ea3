import { InputError } from "../../system/errors.ts";
import type { Variant } from "./build/build.ts";
import { Checker, verdictOf } from "./check/check.ts";
import { defaultModel } from "./weights/weights.ts";
import type { LabText } from "./results.ts";
import { FORMAT } from "../../runs/run.ts";
import { checkSampling, checkWhole, MAX_TOKENS } from "../../system/checks.ts";
import { onTarget } from "../../system/target/on-target.ts";
import { DEFAULT_TOKENS, type LabOptions } from "./options.ts";
import { isEmulated, type Session, withTimedSession } from "./session.ts";
import { exitWithin, textTail } from "../../system/target/child.ts";
import { type Faulty, faultOf, modelCommand, type RunContext } from "./program.ts";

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

type TextRequest = Pick<LabRunOptions, "onText"> &
  Record<"tokens" | "temperature" | "seed", number> & { prompt: string };

const DEFAULT_PROMPT = "Once upon a time";
/** The programs' own limit, which is far more than a context holds. */
const MAX_PROMPT_BYTES = 16_384;
// 150 tokens in 2.345 s on 2 threads, 497.8 MB per token: 63.97 tokens/s
const LAST_LINE = /\n\n\d+ tokens? in [\d.]+ s on \d+ threads?[^:\n]*: ([\d.]+) tokens\/s\n$/;
/** What may turn out to be the start of that line, and so is not yet passed on as text. */
const UNDECIDED = /\n\n\d[^\n]*\n?$|\n\n?$/;
const KEPT_CHARS = 1_000_000;

/** Checks one variant and, if it is right, writes text with it. */
export async function labRun(name: string, options: LabRunOptions = {}): Promise<LabText> {
  const { prompt = DEFAULT_PROMPT, tokens = DEFAULT_TOKENS, temperature = 0.8, seed = 1 } = options;
  checkWhole("-n", tokens, 1, MAX_TOKENS);
  checkSampling(temperature, seed);
  if (Buffer.byteLength(prompt) > MAX_PROMPT_BYTES) {
    const message = `The prompt is over ${MAX_PROMPT_BYTES} bytes, which no context of GPT-2 holds.`;
    throw new InputError("prompt-too-long", message, "Shorten it.");
  }
  const request = { prompt, tokens, temperature, seed, onText: options.onText };
  return onTarget(options, (target, watched) => {
    const model = watched.model ?? defaultModel(isEmulated(target, watched));
    return withTimedSession(target, [name], { ...watched, model }, (session) =>
      checkAndWrite(session, request),
    );
  });
}

async function checkAndWrite(session: Session, request: TextRequest): Promise<LabText> {
  const { context, setting } = session;
  const [variant] = session.chosen as [Variant];
  const checker = new Checker(context, session.variants);
  const checked = await checker.check(variant);
  const limitMs = checker.limitMs(
    Math.min(request.prompt.length + request.tokens, MAX_PROMPT_BYTES),
  );
  const written =
    "fault" in checked ? checked : await writeText(context, variant, request, limitMs);
  const header = { format: FORMAT, kind: "lab-text", ...setting, tokens: request.tokens } as const;
  if ("fault" in written) {
    return { ...header, ...verdictOf(variant, written.fault), text: null, tokensPerSecond: null };
  }
  const tokensPerSecond = setting.emulated ? null : written.tokensPerSecond;
  return { ...header, ...verdictOf(variant, null), text: written.text, tokensPerSecond };
}

/** The text starts with the prompt. */
async function writeText(
  context: RunContext,
  variant: Variant,
  { prompt, tokens, temperature, seed, onText }: TextRequest,
  limitMs: number,
): Promise<{ text: string; tokensPerSecond: number } | Faulty> {
  const { target, emulator, signal, timeoutMs = limitMs } = context;
  signal?.throwIfAborted();
  const flags = ["-n", tokens, "--temperature", temperature, "--seed", seed].map(String);
  const { argv } = modelCommand(context, variant, [...flags, "--", prompt]);
  const child = target.spawn({ argv: [...emulator, ...argv] });
  child.stdin.end();
  let [text, held] = ["", ""];
  const pass = (end: number): void => {
    const piece = end < 0 ? held : held.slice(0, end);
    held = held.slice(piece.length);
    if (text.length < KEPT_CHARS) text += piece;
    if (piece) onText?.(piece);
  };
  child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    held += chunk;
    pass(held.search(UNDECIDED));
  });
  const stderr = textTail(child.stderr, KEPT_CHARS);
  const { exit, timedOut } = await exitWithin(child, { timeoutMs, signal });
  const speed = LAST_LINE.exec(held)?.[1];
  if (exit.code === 0 && speed) return { text, tokensPerSecond: Number(speed) };
  const ended = { ...exit, stderr: stderr(), timedOut };
  return { fault: faultOf(context, ended, timeoutMs, "on the model") };
}
