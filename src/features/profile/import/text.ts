/** Hands a text to the reader of its format. */
import { KIB } from "../../../system/units.ts";
import type { Target } from "../../../system/target/target.ts";
import { readDtrace } from "./dtrace.ts";
import { readFolded } from "./folded.ts";
import { readHeaptrackData } from "./heaptrack-data.ts";
import { type Imported, type ImportOptions, NOTHING } from "./imported.ts";
import { MAX_REPORT_BYTES } from "./limits.ts";
import { NEWLINE } from "./lines.ts";
import { readMacSample } from "./mac-sample.ts";
import { readPerfScript } from "./perf-script.ts";
import { recognise } from "./recognise.ts";
import { parseReports } from "./reports.ts";
import { asUtf8, peek, type Unpacked } from "./source.ts";

const HEAD_BYTES: number = 256 * KIB;
const RETURN = 13;
const READERS = {
  "perf-script": readPerfScript,
  folded: readFolded,
  dtrace: readDtrace,
  sample: readMacSample,
} as const;

export async function importText(
  target: Target,
  unpacked: Unpacked,
  options: ImportOptions,
): Promise<Imported | "empty" | "unknown"> {
  const start = await peek(asUtf8(unpacked), HEAD_BYTES);
  const onlyReturns = start.head.includes(RETURN) && !start.head.includes(NEWLINE);
  const { head, bytes } = onlyReturns ? await peek(withNewlines(start.bytes), HEAD_BYTES) : start;
  const whole = head.length < HEAD_BYTES;
  const format = recognise(head, whole);
  if (format === "heaptrack")
    return { ...NOTHING, format, ...(await readHeaptrackData(target, bytes, options)) };
  if (format) return { ...NOTHING, format, ...(await READERS[format](target, bytes, options)) };

  const all = await peek(bytes, head.includes(0) ? 0 : MAX_REPORT_BYTES + 1);
  await all.bytes[Symbol.asyncIterator]().return?.();
  if (head.includes(0) || all.head.length > MAX_REPORT_BYTES) return "unknown";
  const text = all.head.toString();
  if (/^# ========\s+# captured on/.test(text))
    return { ...NOTHING, format: "perf-script", warnings: [] };
  if (text.trim() === "") return "empty";
  return parseReports(text) ?? "unknown";
}

async function* withNewlines(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  for await (const chunk of chunks)
    yield Buffer.from(chunk.toString("latin1").replace(/\r\n?/g, "\n"), "latin1");
}
