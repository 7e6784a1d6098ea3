/** The report of macOS's `sample`: a tree for each thread, in which a count includes its children. */
import type { Target } from "../../../../system/target/target.ts";
import type { Frame } from "../../data/profile.ts";
import { ProfileBuilder } from "../builder.ts";
import type { ImportOptions, Stacks } from "../imported.ts";
import { cutShort, eachLine, feedLines } from "../lines.ts";
import { frameOf, withoutSignature } from "../names.ts";

const START = "Call graph:";
const END = /^(?:Total number in stack|Sort by top of stack|Binary Images)/;
//     +   ! 825 main  (in rg) + 41  [0x10384b549]
const NODE = /^([ +!:|]+)(\d{1,15}) (.+)$/;
/** It looks at every thread, running or not. */
const EVENT = { name: "wall-clock", number: 0 };

interface Open {
  indent: number;
  /** A frame's number or, at the root, a thread's. */
  number: number;
  /** What no child has taken so far. */
  samples: number;
}

export function isMacSample(lines: readonly string[]): boolean {
  const start = lines.indexOf(START);
  return (
    lines.some((line) => /^Analysis of sampling .* every \d+ /.test(line)) ||
    (start >= 0 && /^\s+\d+ Thread_/.test(lines[start + 1] ?? ""))
  );
}

export async function readMacSample(
  target: Target,
  chunks: AsyncIterable<Buffer>,
  options: ImportOptions,
): Promise<Stacks> {
  const builder = new ProfileBuilder();
  const open: Open[] = [];
  let inGraph = false;

  const closeFrom = (indent: number): void => {
    for (let last = open.at(-1); last && last.indent >= indent; last = open.at(-1)) {
      if (last.samples > 0) {
        for (const { number } of open.slice(1)) builder.push(number);
        builder.count(open[0]?.number ?? 0, last.samples, last.samples);
      }
      open.pop();
    }
  };
  const take = (line: string): void => {
    if (line === START || END.test(line)) inGraph = line === START;
    if (!inGraph || line === START || line === "") return;
    const [, marks, count, text = ""] = NODE.exec(line) ?? [];
    if (marks === undefined) return builder.skipped.add(line);
    closeFrom(marks.length);
    const parent = open.at(-1);
    if (parent) parent.samples -= Number(count);
    const number = parent ? builder.frame(sampledFrame(text)) : builder.thread(threadName(text));
    open.push({ indent: marks.length, number, samples: Number(count) });
  };
  await feedLines(chunks, eachLine(take), builder.skipped);
  closeFrom(0);
  const cut = inGraph ? [cutShort("it ends within the call graph, so samples are missing")] : [];
  return builder.finish(target, options.signal, { event: EVENT, warnings: cut });
}

function sampledFrame(text: string): Frame {
  const at = text.lastIndexOf("  (in ");
  if (at < 0) return frameOf(text.replace(/ {2}\[0x.*/, ""), null);
  const library = /^(.*?)\)(?: \+ | {2}|$)/.exec(text.slice(at + "  (in ".length))?.[1];
  return frameOf(withoutSignature(text.slice(0, at)), library ?? null);
}

// Thread_15758523   DispatchQueue_1: com.apple.main-thread  (serial), or Thread_15758535: worker
function threadName(text: string): string {
  const [, id, label = ""] = /^Thread_(\d+):?\s*(.*)$/.exec(text) ?? [];
  if (id === undefined) return text;
  const name = label.replace(/^DispatchQueue_\S+\s*/, "").split("  ")[0];
  return `${name || "Thread"} ${id}`;
}
