/** Drafting as it is typed and shown: `off`, or `ngram-mod+draft-simple:file=small.gguf,length=4`. */
import { InputError } from "../system/errors.ts";
import { wholePercent } from "../system/wording.ts";
import type { Drafter, Drafting } from "./drafting.ts";

export type DrafterField = Exclude<keyof Drafter, "kind">;

/** In the order in which they are printed. */
export const FIELD_NAMES: Readonly<Record<DrafterField, string>> = {
  file: "file",
  match: "match",
  length: "length",
  least: "least",
  confidence: "confidence",
  onCpu: "on-cpu",
};
const DRAFTER_FIELDS = Object.keys(FIELD_NAMES) as readonly DrafterField[];

const KIND = /^([^:+]*)(:?)/;
/** A path is in double quotes, or runs to its `.gguf`, or else to the next `,` or `+`. */
const FILE = /^\s*(file)=("(?:[^"]|"")*"|(?!").*?\.gguf|(?!")[^,+]*)(,|(?=\+)|$)/is;
const FIELD = /^(?!\s*file=)([^=,+]*)=?([^,+]*)(,?)/i;
const FORM = "Write off, or KIND:NAME=VALUE,... as in ngram-simple:match=4,length=15.";

/** Only the form is checked here. `checkDrafting` knows the kinds and their ranges. */
export function parseDrafting(text: string): Drafting {
  let rest = text.trim();
  if (/^(off|none)$/i.test(rest)) return [];
  const take = (pattern: RegExp): string[] => {
    const [taken = "", ...parts] = pattern.exec(rest) ?? [];
    rest = rest.slice(taken.length);
    return parts;
  };
  const drafting: Drafting = [];
  do {
    const [kind = "", colon] = take(KIND);
    const drafter: Drafter = { kind: kind.trim().toLowerCase().replaceAll("_", "-") };
    for (let more = colon; more; ) {
      const [name, value = "", comma] = take(FILE.test(rest) ? FILE : FIELD);
      if (name === undefined) throw unreadable("The quotes do not enclose the whole file name.");
      Object.assign(drafter, fieldOf(name.trim(), value.trim()));
      more = comma;
    }
    drafting.push(drafter);
  } while (take(/^(\+)/).length > 0);
  return drafting;
}

function fieldOf(name: string, value: string): Partial<Drafter> {
  const field = DRAFTER_FIELDS.find((one) => FIELD_NAMES[one] === name.toLowerCase());
  if (!field) {
    const known = Object.values(FIELD_NAMES).join(", ");
    throw unreadable(`A drafter has no "${name}".`, `Give one of ${known}.`);
  }
  if (field === "file")
    return { file: value.startsWith('"') ? value.slice(1, -1).replaceAll('""', '"') : value };
  if (field === "onCpu") {
    if (value === "") return { onCpu: true };
    throw unreadable("on-cpu takes no value.", "Write it alone, or leave it out.");
  }
  if (value !== "" && Number.isFinite(Number(value))) return { [field]: Number(value) };
  throw unreadable(`A drafter's ${name} must be a number, not "${value}".`);
}

function unreadable(cause: string, fix: string = FORM): InputError {
  return new InputError("bad-option", cause, fix);
}

/** What `parseDrafting` reads back. Equal values give equal text, and a missing one is off. */
export function draftingText(drafting: Drafting | null | undefined): string {
  return (drafting ?? []).map(drafterText).join("+") || "off";
}

/** The same, with files by their base names. */
export function draftingLabel(drafting: Drafting | null | undefined): string {
  return draftingText(drafting?.map((one) => ({ ...one, file: baseName(one.file) })));
}

/** For prose, such as `drafting up to 15 tokens from earlier text (ngram-simple)`. */
export function draftingInWords(drafting: Drafting | null | undefined): string {
  const each = (drafting ?? []).map(({ kind, file, length, confidence, onCpu }) => {
    const own = kind.startsWith("ngram") ? `from earlier text (${kind})` : `with ${kind}`;
    const words = [
      length && `up to ${length} token${length === 1 ? "" : "s"}`,
      file === undefined ? own : `with ${baseName(file)}`,
      onCpu && "on the CPU",
      confidence && `while ${wholePercent(confidence)} sure`,
    ];
    return words.filter(Boolean).join(" ");
  });
  return `drafting ${each.join(" and ") || "off"}`;
}

function baseName(file: string | undefined): string | undefined {
  return file?.replace(/^.*[/\\]/s, "");
}

function drafterText(drafter: Drafter): string {
  const fields = DRAFTER_FIELDS.flatMap((field) => {
    const value = drafter[field] ?? false;
    if (typeof value === "boolean") return value ? FIELD_NAMES[field] : [];
    const ambiguous = typeof value === "string" && /[,+"]|^\s|\s$/.test(value);
    return `${FIELD_NAMES[field]}=${ambiguous ? `"${value.replaceAll('"', '""')}"` : value}`;
  });
  return fields.length > 0 ? `${drafter.kind}:${fields.join(",")}` : drafter.kind;
}
