/** Finds what a published file should not hold, by what `anonymise` would take out of it. */
import { HIDDEN } from "../../system/secrets.ts";
import { homeOwners } from "../../runs/redact/folders.ts";
import { type Found, stringsOf } from "../../runs/redact/strings.ts";
import { type Identity, anonymise } from "../../runs/redact/redact.ts";

/** The file is a stranger's, so this machine's names say nothing about it. */
const NOBODY: Identity = { home: "", users: [], hosts: [] };
const SHOWN_FIELDS = 3;

/** Says what and where, never the value: a CI's log is public too. `null` if there is nothing. */
export function leaksIn(text: string): string | null {
  const document = documentOf(text);
  const cleaned = stringsOf(anonymise(document, NOBODY));
  const places = new Map<string, Set<string>>();
  for (const [index, found] of stringsOf(document).entries()) {
    for (const kind of kindsOf(found, cleaned[index]?.text ?? "")) {
      places.set(kind, (places.get(kind) ?? new Set<string>()).add(found.field));
    }
  }
  const leaks = [...places].map(([kind, [...fields]]) => {
    const more = fields.length > SHOWN_FIELDS ? " and more" : "";
    return `${kind} in ${fields.slice(0, SHOWN_FIELDS).join(", ")}${more}`;
  });
  return leaks.length > 0 ? `It holds ${leaks.join("; ")}.` : null;
}

function documentOf(text: string): object {
  try {
    return JSON.parse(text) as object;
  } catch {
    return Object.fromEntries(text.split("\n").map((line, index) => [`line ${index + 1}`, line]));
  }
}

/** `anonymise` drops every folder, but one such as /models gives nothing away. */
function kindsOf(found: Found, cleaned: string): string[] {
  if (found.text === cleaned) return [];
  const gained = (mark: string): boolean =>
    cleaned.split(mark).length > found.text.split(mark).length;
  const home = homeOwners([found]).length > 0 || /(?<![\w.])\/root(?![\w.-])/.test(found.text);
  return [
    home && "a home folder",
    gained(HIDDEN) && "a key, token or serial number",
    gained("HOST") && "a host or address",
  ].filter((kind) => kind !== false);
}
