import { createReadStream } from "node:fs";
import { messageOf, systemCode } from "./errors.ts";
import { formatBytes } from "./units.ts";
import { TextDecoder } from "node:util";

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: "There is no such file.",
  EISDIR: "It is a folder.",
  EACCES: "You may not read it.",
};

/** A user's text file, in UTF-8 or UTF-16 and without its byte order mark. A pipe will do. The limit may depend on its start. */
export async function readText(
  path: string,
  limit: number | ((start: Buffer) => number),
  refuse: (cause: string) => Error,
  { fatal }: { fatal: boolean } = { fatal: true },
): Promise<string> {
  const chunks: Buffer[] = [];
  let [length, maxBytes] = [0, 0];
  try {
    for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
      maxBytes ||= typeof limit === "number" ? limit : limit(chunk);
      chunks.push(chunk);
      if ((length += chunk.length) > maxBytes) break;
    }
  } catch (error) {
    throw refuse(CAUSES[systemCode(error) ?? ""] ?? messageOf(error));
  }
  if (length > maxBytes) throw refuse(`It is over ${formatBytes(maxBytes)}.`);
  const bytes = Buffer.concat(chunks);
  try {
    return decoderOf(bytes, fatal).decode(bytes);
  } catch {
    throw refuse("It is not valid UTF-8, nor UTF-16 with a byte order mark. Save it as UTF-8.");
  }
}

/** For a program's output, in which a stray byte does no harm. */
export function decodeText(bytes: Buffer): string {
  return decoderOf(bytes, false).decode(bytes);
}

/** Windows PowerShell's `>` writes UTF-16. */
function decoderOf(bytes: Buffer, fatal: boolean): TextDecoder {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
  return new TextDecoder(encoding ?? "utf-8", { fatal });
}

/** The object that a text holds; `null` if it is not JSON, or is another kind of value. */
export function jsonObject(text: string): Record<string, unknown> | null {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" && !Array.isArray(value)
      ? (value as Record<string, unknown> | null)
      : null;
  } catch {
    return null;
  }
}

/** The fields of a parsed value, which has none unless it is an object. */
export function recordOf(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};
}
