import { exitWithin, textTail } from "../../../system/target/child.ts";
import type { Variant } from "../build/build.ts";
import { type Faulty, faultOf, modelCommand, type Rig } from "./program.ts";

// 150 tokens in 2.345 s on 2 threads, 497.8 MB per token: 63.97 tokens/s
const LAST_LINE = /\n\n\d+ tokens? in [\d.]+ s on \d+ threads?[^:\n]*: ([\d.]+) tokens\/s\n$/;
/** What may turn out to be the start of that line, and so is not yet passed on as text. */
const UNDECIDED = /\n\n\d[^\n]*\n?$|\n\n?$/;
const KEPT_CHARS = 1_000_000;

export interface TextRequest {
  prompt: string;
  tokens: number;
  temperature: number;
  seed: number;
  onText: ((text: string) => void) | undefined;
}

/** The text starts with the prompt. */
export async function writeText(
  rig: Rig,
  variant: Variant,
  { prompt, tokens, temperature, seed, onText }: TextRequest,
  limitMs: number,
): Promise<{ text: string; tokensPerSecond: number } | Faulty> {
  const { target, emulator, signal, timeoutMs = limitMs } = rig;
  signal?.throwIfAborted();
  const flags = ["-n", tokens, "--temperature", temperature, "--seed", seed].map(String);
  const { argv } = modelCommand(rig, variant, [...flags, "--", prompt]);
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
  return {
    fault: faultOf(rig, { ...exit, stderr: stderr(), timedOut }, timeoutMs, "on the model"),
  };
}
