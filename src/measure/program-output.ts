/** What any program's command line and output give away. */
import { basename } from "node:path";

// 71.43 tokens/s, or llama.cpp's: eval time = 5 ms / 9 runs (0.5 ms per token, 1800.00 tokens per second)
const SPEED =
  /(?<![\d.,])(\d+(?:\.\d+)?) *tok(?:en)?s?(?:\/s(?:ec)?| per second)\b|"tokensPerSecond": *([\d.]+)/gi;
/** llama.cpp gives these a speed too. */
const NOT_GENERATION = /^.*(prompt|sampl\w+ time).*per second.*$/gim;
const BYTES = /(?<![\d.,])([\d.]+) MB per token|"bytesPerToken": *(\d+)/g;

/** The last speed that it printed, and the bytes of a token if it names them as the lab does. */
export function printedFigures(output: string): {
  tokensPerSecond: number | null;
  bytesPerToken: number | null;
} {
  const generation = output.replace(NOT_GENERATION, "");
  const [, plain, inJson] = [...generation.matchAll(SPEED)].at(-1) ?? [];
  const [, megabytes, bytes] = [...output.matchAll(BYTES)].at(-1) ?? [];
  return {
    tokensPerSecond: Number(plain ?? inJson) || null,
    bytesPerToken: Math.round(Number(megabytes) * 1e6) || Number(bytes) || null,
  };
}

/** `-t` counts only for llama.cpp's programs, since elsewhere it may be a temperature or a time. */
export function threadsIn(argv: readonly string[]): number | undefined {
  const llama = argv.some((word) => /^(ik_)?llama-(?!gguf)/.test(basename(word)));
  const words = argv.flatMap((word) => (word.startsWith("--") ? word.split("=") : word));
  const at = words.findLastIndex(
    (word) => /^--([\w]+-)?threads$/.test(word) || (llama && word === "-t"),
  );
  const count = at < 0 ? NaN : Number(words[at + 1]);
  return Number.isInteger(count) && count > 0 ? count : undefined;
}
