/** dtrace's aggregations of stacks: the frames with the innermost first, then their count. */
import type { Target } from "../../../../system/target/target.ts";
import { ProfileBuilder } from "../builder.ts";
import type { ImportOptions, Stacks } from "../imported.ts";
import { cutShort, eachLine, feedLines } from "../lines.ts";
import { frameOf, KERNEL, withoutSignature } from "../names.ts";
import { withoutOffset } from "../perf/script-frame.ts";

//               libsystem_malloc.dylib`malloc+0x18
const FRAME = /^\s+(?:([^`\s][^`]*)`(.+)|0x[\da-f]+)$/;
const COUNT = /^\s+\d{1,15}$/;
const KERNELS = /^(?:kernel(?:\.\w+)*|mach_kernel|unix|genunix|vmlinux)$/;
/** Its own messages, and the table of the probe that printed the stacks. */
const PREAMBLE = /^dtrace: |^\s*CPU\s+ID\s|^\s*\d+\s+\d+\s+[^\s:]*:\S+$|^\^C$/;
/** A key beside the stack, as in `@[execname, ustack()]`, is indented less than a frame. */
const KEY = /^ {2}([^\s`]+(?: [^\s`]+)*)$/;

export function isDtrace(lines: readonly string[]): boolean {
  return lines.some((line, index) => COUNT.test(line) && FRAME.test(lines[index - 1] ?? ""));
}

export async function readDtrace(
  target: Target,
  chunks: AsyncIterable<Buffer>,
  options: ImportOptions,
): Promise<Stacks> {
  const builder = new ProfileBuilder();
  let thread = "all";

  const take = (line: string): void => {
    const frame = FRAME.exec(line);
    if (frame) {
      const [, file = null, symbol = ""] = frame;
      const library = KERNELS.test(file ?? "") ? KERNEL : file;
      builder.push(builder.frame(frameOf(withoutSignature(withoutOffset(symbol)), library)));
    } else if (COUNT.test(line)) {
      const count = Number(line);
      builder.reverse();
      if (count > 0) builder.count(builder.thread(thread), count, count);
      builder.depth = 0;
      thread = "all";
    } else if (line !== "" && !PREAMBLE.test(line)) {
      if (builder.depth === 0 && KEY.test(line)) thread = line.trim();
      else builder.skipped.add(line);
    }
  };
  await feedLines(chunks, eachLine(take), builder.skipped);
  const cut = builder.depth > 0 ? [cutShort("its last stack has no count, and is left out")] : [];
  return builder.finish(target, options.signal, { warnings: cut });
}
