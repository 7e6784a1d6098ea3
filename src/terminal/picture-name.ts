/** Where a flamegraph goes when no flag names a file. */
import { stat } from "node:fs/promises";
import { localTarget } from "../system/target/local.ts";

const OURS = /^<\?xml [^>]*>\n<svg [^>]*class="flamegraph"/;
const HEAD_BYTES = 256;

/**
 * `stem.svg`, unless another program's file has that name, as cargo-flamegraph's does. One of
 * ours is replaced, since its run can draw it again.
 */
export async function pictureName(stem: string): Promise<string> {
  for (let number = 1; ; number++) {
    const name = number === 1 ? `${stem}.svg` : `${stem}-${number}.svg`;
    if (await isFree(name)) return name;
  }
}

async function isFree(path: string): Promise<boolean> {
  const facts = await stat(path).catch(() => null);
  if (!facts?.isFile()) return facts === null;
  const head = await localTarget.read(localTarget.resolve(path), 0, HEAD_BYTES).catch(() => "");
  return OURS.test(String(head));
}
