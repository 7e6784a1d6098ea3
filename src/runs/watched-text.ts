/**
 * The file beside a watch's run that `--keep-text` fills. Each line is a request. It lists its
 * messages and tools by number, and `adds` those that no earlier line holds.
 */
import { createHash } from "node:crypto";
import * as v from "valibot";
import type { Chat } from "../engines/endpoint.ts";
import type { TextOf } from "../measure/load/replay.ts";
import { promptOf, samplingIn } from "../measure/text/request-file.ts";
import { InputError } from "../system/errors.ts";
import { count } from "../system/schema.ts";
import { jsonObject, readText } from "../system/text-file.ts";
import { MIB } from "../system/units.ts";
import { isFile } from "./find.ts";
import { textPath } from "./save.ts";

/** A watch goes on in a new run when its text has reached half of this. */
export const MAX_TEXT_BYTES: number = 256 * MIB;

const lineSchema = v.object({
  request: count,
  adds: v.array(v.unknown()),
  messages: v.array(count),
  tools: v.array(count),
  sampling: v.record(v.string(), v.unknown()),
});

/** Gives what makes the line for each request in turn. */
export function textLines(): (
  request: number,
  chat: Chat,
  fields: Record<string, unknown>,
) => string {
  const numbers = new Map<string, number>();
  return (request, { messages, tools = [] }, fields) => {
    const adds: object[] = [];
    const numberOf = (item: object): number => {
      const key = createHash("sha256").update(JSON.stringify(item)).digest("base64");
      if (!numbers.has(key)) adds.push(item);
      return numbers.get(key) ?? numbers.set(key, numbers.size).size - 1;
    };
    const sampling = samplingIn(fields);
    const listed = { messages: messages.map(numberOf), tools: tools.map(numberOf) };
    return `${JSON.stringify({ request, ...listed, sampling, adds })}\n`;
  };
}

/** `null` if the store has no text for that run. */
export async function readWatchedText(id: string): Promise<TextOf | null> {
  const path = textPath(id);
  if (!(await isFile(path))) return null;
  const refuse = (cause: string): InputError =>
    new InputError(
      "bad-workload-file",
      `The text of run ${id} cannot be played. ${cause}`,
      `Delete ${path} to play its lengths alone.`,
    );
  return watchedTextIn(await readText(path, MAX_TEXT_BYTES, refuse, { fatal: false }), refuse);
}

export function watchedTextIn(file: string, refuse: (cause: string) => Error): TextOf {
  const items: unknown[] = [];
  const lines = new Map<number, v.InferOutput<typeof lineSchema>>();
  // A kill may have cut the last line.
  const whole = file.split("\n").slice(0, -1);
  for (const [index, text] of whole.entries()) {
    const { success, output: line } = v.safeParse(lineSchema, jsonObject(text));
    if (!success) throw refuse(`Line ${index + 1} is damaged.`);
    for (const item of line.adds) items.push(item);
    // Without an earlier line, the numbers in this one would name other messages.
    if ([...line.messages, ...line.tools].some((at) => at >= items.length))
      throw refuse(`Line ${index + 1} needs an earlier line, which is missing.`);
    lines.set(line.request, line);
  }
  return {
    has: (request) => lines.has(request),
    get(request) {
      const line = lines.get(request);
      const [messages, tools] = [line?.messages, line?.tools].map((all) =>
        all?.map((at) => items[at]),
      );
      return promptOf({ ...line?.sampling, messages, tools }, `Request ${request + 1}`, refuse);
    },
  };
}
