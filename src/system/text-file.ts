import { createReadStream } from "node:fs";
import { messageOf, systemCode } from "./errors.ts";
import { formatBytes } from "./units.ts";

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: "There is no such file.",
  EISDIR: "It is a folder.",
  EACCES: "You may not read it.",
};

/** A user's text file, in UTF-8 or UTF-16 and without its byte order mark. A pipe will do. */
export async function readText(
  path: string,
  maxBytes: number,
  refuse: (cause: string) => Error,
): Promise<string> {
  const chunks: Buffer[] = [];
  try {
    // `end` is inclusive, so one byte too many shows a file that is too long.
    for await (const chunk of createReadStream(path, { end: maxBytes }))
      chunks.push(chunk as Buffer);
  } catch (error) {
    throw refuse(CAUSES[systemCode(error) ?? ""] ?? messageOf(error));
  }
  const bytes = Buffer.concat(chunks);
  if (bytes.length > maxBytes) throw refuse(`It is over ${formatBytes(maxBytes)}.`);
  return decodeText(bytes);
}

/** Windows PowerShell's `>` writes UTF-16. */
export function decodeText(bytes: Buffer): string {
  if (bytes[0] === 0xfe && bytes[1] === 0xff && bytes.length % 2 === 0) bytes.swap16();
  const wide = bytes[0] === 0xff && bytes[1] === 0xfe;
  return new TextDecoder(wide ? "utf-16le" : "utf-8").decode(bytes);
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
