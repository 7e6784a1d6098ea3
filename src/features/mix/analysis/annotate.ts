/** Adds to a loop what only its file can tell: the names that it calls, and its source lines. */
import { LlamatachError } from "../../../system/errors.ts";
import type { Target } from "../../../system/target/target.ts";
import { type CodeFile, fileName } from "./code-file.ts";

import type { LoopLine } from "./mix.ts";
import { disassemble } from "./objdump.ts";
import type { Workshop } from "./workshop.ts";

const LONGEST_INSTRUCTION_BYTES = 15;
const MAX_TEXT_CHARS = 160;
/** Debug information may name any file, and a report may be posted, so only these are quoted. */
const SOURCE_FILE = /\.(?:[ch](?:c|h|pp|xx|\+\+)?|in[cl]|tcc|cuh?|mm?|rs|zig|go|s|f\d*)$/i;

type Place = { path: string; line: number };

/** Where that cannot be read, the lines come back as they were. */
export async function annotate(
  { target, toolFor }: Workshop,
  file: CodeFile,
  lines: LoopLine[],
  signal?: AbortSignal,
): Promise<LoopLine[]> {
  const [first, last] = [lines[0], lines.at(-1)];
  if (!file.elf || !first || !last) return lines;
  const range = { start: first.address, end: last.address + LONGEST_INSTRUCTION_BYTES + 1 };
  const seen = new Map<number, { text: string; place: Place | null }>();
  let place: Place | null = null;
  const hasLines = file.elf.sections.some(({ name }) => /^\.z?debug_line$|debuglink$/.test(name));
  const onSource = (path: string, line: number): void => {
    place = line > 0 ? { path, line } : null;
  };
  try {
    await disassemble({
      tool: await toolFor(file),
      file,
      range,
      signal,
      ...(hasLines ? { onSource } : {}),
      onInstruction: ({ address, text }) => seen.set(address, { text, place }),
    });
  } catch (error) {
    if (error instanceof LlamatachError) return lines;
    throw error;
  }
  const sources = await readSources(
    target,
    [...seen.values()].flatMap((one) => one.place?.path ?? []),
  );
  let before: Place | null = null;
  return lines.map((line) => {
    const { text, place: now } = seen.get(line.address) ?? { text: line.text, place: null };
    const moved = now && (now.path !== before?.path || now.line !== before.line);
    before = now;
    const quoted = moved && sources.get(now.path)?.[now.line - 1]?.trim().slice(0, MAX_TEXT_CHARS);
    return {
      ...line,
      text: text.replace(/ (?:\/\/|# ).*/, "").slice(0, MAX_TEXT_CHARS),
      source: moved ? { file: fileName(now.path), line: now.line, text: quoted || null } : null,
    };
  });
}

async function readSources(target: Target, named: string[]): Promise<Map<string, string[]>> {
  const paths = [...new Set(named)].filter((path) => SOURCE_FILE.test(path));
  const texts = await target.readTexts(paths);
  return new Map(paths.map((path, index) => [path, texts[index]?.split("\n") ?? []]));
}
