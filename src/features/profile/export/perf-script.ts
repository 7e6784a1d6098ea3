/** `perf script` text for a profile whose recording is gone. Its times and addresses are made up. */
import { type Profile, sumOf } from "../data/profile.ts";

/** Beyond this, each stack is one sample, with the weight of all of them as its period. */
const MAX_SAMPLES = 1_000_000;
const SAMPLES_PER_SECOND = 1000;

export function* perfScriptRecords({ event, frames, threads, stacks }: Profile): Generator<string> {
  const oneLine = (text: string): string => text.replace(/\p{Cc}/gu, " ");
  const lines = frames.map(({ name, library, known }, index) => {
    const place = library === "[kernel]" ? "[kernel.kallsyms]" : (library ?? "[unknown]");
    const symbol = known ? `${name}+0x0` : "[unknown]";
    return `\t${(index + 1).toString(16).padStart(16)} ${oneLine(`${symbol} (${place})`)}\n`;
  });
  const each = sumOf(stacks).samples <= MAX_SAMPLES;
  let written = 0;
  for (const { frames: path, thread, samples, weight } of stacks) {
    const name = oneLine(threads[thread] ?? "");
    const task = / \d+$/.test(name) ? name : `${name} ${thread + 1}`;
    const body = path
      .map((frame) => lines[frame])
      .reverse()
      .join("");
    const count = each ? Math.max(1, Math.round(samples)) : 1;
    for (let index = 0; index < count; index++) {
      const period =
        Math.round((weight * (index + 1)) / count) - Math.round((weight * index) / count);
      const time = (++written / SAMPLES_PER_SECOND).toFixed(6);
      yield `${task} ${time}: ${period} ${oneLine(event ?? "cpu-clock")}: \n${body}\n`;
    }
  }
}
