import { readdir, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Offer } from "./offer.ts";

const LAST_NAME: RegExp = process.platform === "win32" ? /[^/\\]*$/ : /[^/]*$/;

/** What the shell would make of `~/` or `$MODELS/` at the start of a path. */
export function expanded(path: string): string {
  return path.replace(/^(?:~|\$(?:env:)?\{?(\w+)\}?)(?=[/\\])/, (all, name?: string) =>
    name === undefined || name === "HOME" ? homedir() : (process.env[name] ?? all),
  );
}

/** The folders in the one being typed, and the files there whose names match `wanted`. */
export async function pathOffers(typed: string, wanted: RegExp | null): Promise<Offer[]> {
  const start = typed.replace(LAST_NAME, "");
  const folder = expanded(start) || ".";
  const showHidden = typed.startsWith(".", start.length);
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  const offers = entries.map(async (entry): Promise<Offer[]> => {
    const { name } = entry;
    if (name.startsWith(".") && !showHidden) return [];
    const facts = entry.isSymbolicLink() ? await stat(join(folder, name)).catch(() => null) : entry;
    if (facts?.isDirectory()) return [{ word: `${start}${name}/` }];
    return facts && wanted?.test(name) ? [{ word: start + name }] : [];
  });
  return (await Promise.all(offers)).flat();
}
