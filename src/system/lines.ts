import type { Readable } from "node:stream";

/** Hands over each line, cut to `maxChars`, so that one without an end cannot fill the memory. */
export function onLines(stream: Readable, maxChars: number, take: (line: string) => void): void {
  let line = "";
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    for (const [index, part] of chunk.split(/[\r\n]/).entries()) {
      if (index > 0) flush();
      line += part.slice(0, maxChars - line.length);
    }
  });
  stream.on("end", flush);

  function flush(): void {
    if (line !== "") take(line);
    line = "";
  }
}
