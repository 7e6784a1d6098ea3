/** The models of llama-server's `--models-preset` file, by the grammar in its `common/preset.cpp`. */
import type { Change } from "../../../engines/command/changes.ts";
import { groupOptions } from "../../../engines/command/command.ts";
import { OFF } from "../../../engines/llama/flag.ts";
import type { HelpEntry } from "../../../engines/llama/help.ts";
import { applied, type Edit } from "./edit.ts";
import { chosen } from "./servers.ts";
import { type Span, unreadable } from "./source.ts";

interface Setting {
  key: string;
  value: string;
  /** With its line break. */
  line: Span;
  valueSpan: Span;
}

export interface Section {
  names: string[];
  settings: Setting[];
  /** Of its last line that is not blank or a comment. */
  end: number;
}

/** One model, with what `[*]` gives to all. */
export interface Preset {
  own: Section;
  shared: Setting[];
}

const LINE = /^[ \t]*(?:\[([^\]\n]*)\]|([A-Za-z_][\w.-]*)[ \t]*=[ \t]*([^;#\r\n]*))?(.*)\r?\n?/dgm;
/** Any other value, such as a prompt, may be meant to hold its quotes. */
const QUOTED_BY_MISTAKE = /^(["'])(-?[\d.]+|.*\.gguf|true|false|on|off)\1$/;
const ROUTER_KEYS = /^(version|load-on-startup|stop-timeout|dedup-cache-models)$/;

/** A section takes back what `[*]` turns off by turning it on. */
export const SAME_AS_UNSET: RegExp = /^--(mmap|repack)$/;

export function readPreset(text: string, name: string | undefined, where: string): Preset {
  const sections = new Map<string, Section>();
  let section: Section = { names: ["default"], settings: [], end: 0 };
  let number = 0;
  for (const match of text.matchAll(LINE)) {
    const [all, title, key, raw = "", rest = ""] = match;
    const line: Span = [match.index, match.index + all.length];
    number++;
    if (!/^\s*([;#]|$)/.test(rest)) {
      const cause = `Line ${number} is neither [NAME], KEY = VALUE nor a comment.`;
      throw unreadable(cause, "Fix it, so that llama-server can read it too.");
    }
    if (title !== undefined) section = { names: [title.trim()], settings: [], end: line[1] };
    else if (key === undefined || key === "version") continue;
    else {
      const [value, start] = [raw.trimEnd(), match.indices?.[3]?.[0] ?? 0];
      section.settings.push({ key, value, line, valueSpan: [start, start + value.length] });
      section.end = line[1];
    }
    sections.set(section.names[0] ?? "", section);
  }
  const shared = sections.get("*")?.settings ?? [];
  sections.delete("*");
  if (!sections.get("default")?.settings.some(({ key }) => /^(m|model|hf|hf-repo)$/.test(key)))
    sections.delete("default");
  for (const one of sections.values())
    one.names.push(
      ...one.settings.flatMap(({ key, value }) =>
        /^(a|alias)$/.test(key) ? value.split(",").map((alias) => alias.trim()) : [],
      ),
    );
  return { own: chosen([...sections.values()], name, where), shared };
}

/** The flags that the router would start that model with, apart from those of its own command. */
export function presetFlags({ own, shared }: Preset, help: readonly HelpEntry[]): string[] {
  const settings = [...shared, ...own.settings].filter(({ key }) => !ROUTER_KEYS.test(key));
  const entries = [...new Set(settings.map(({ key }) => entryOf(key, help)))];
  // It sorts the flags, which matters to -ot: that comes after --cpu-moe and its like.
  const isRule = ({ spellings }: HelpEntry): number => Number(spellings.includes("-ot"));
  return entries
    .sort((a, b) => isRule(a) - isRule(b))
    .flatMap((entry) => {
      const { spellings, opposites, takesValue } = entry;
      const { key, value } = (holding(own.settings, entry, help) ??
        holding(shared, entry, help)) as Setting;
      const isOpposite = opposites.some((flag) => keyOf(flag) === key);
      const flag =
        [...spellings, ...opposites].find((one) => keyOf(one) === key) ?? spellings.at(-1);
      if (QUOTED_BY_MISTAKE.test(value)) {
        const cause = `The value of ${key} is in quotes, which llama-server takes as a part of it.`;
        throw unreadable(cause, "Remove them.");
      }
      if (takesValue) return [flag ?? key, value];
      return (OFF.test(value) ? (isOpposite ? spellings : opposites).at(-1) : flag) ?? [];
    });
}

/** Edits only the model's own section. What `[*]` sets is overridden there. */
export function editPreset(
  text: string,
  { own, shared }: Preset,
  changes: readonly Change[],
  help: readonly HelpEntry[],
): string {
  const lineBreak = text.includes("\r\n") ? "\r\n" : "\n";
  const wanted = groupOptions(changes.flatMap(({ to }) => to)).map(({ words }) => words);
  const edits: Edit[] = [];
  const added: string[] = [];
  for (const [flag = "", value = "true"] of wanted.filter(([word]) => word?.startsWith("-"))) {
    const entry = entryOf(keyOf(flag), help);
    const old = holding(own.settings, entry, help);
    if (old && entry.takesValue) edits.push([old.valueSpan, value]);
    else {
      if (old) edits.push([old.line, ""]);
      added.push(`${keyOf(flag)} = ${value}`);
    }
  }
  for (const [flag] of changes.filter(({ to }) => to.length === 0).map(({ from }) => from)) {
    const entry = entryOf(keyOf(flag ?? ""), help);
    const [old, common] = [own.settings, shared].map((settings) => holding(settings, entry, help));
    if (old) edits.push([old.line, ""]);
    if (common) added.push(`${common.key} = ${OFF.test(common.value) ? "true" : "false"}`);
  }
  const lines = added.map((line) => line + lineBreak).join("");
  const opening = lines && !text.slice(0, own.end).endsWith("\n") ? lineBreak : "";
  return applied(text, [...edits, [[own.end, own.end], opening + lines]]);
}

/** Of a section's keys for one option, the router takes the last in the alphabet, and none adds up. */
function holding(
  settings: readonly Setting[],
  entry: HelpEntry,
  help: readonly HelpEntry[],
): Setting | undefined {
  return settings
    .filter(({ key }) => !ROUTER_KEYS.test(key) && entryOf(key, help) === entry)
    .reduce<Setting | undefined>(
      (last, one) => (last && last.key > one.key ? last : one),
      undefined,
    );
}

function keyOf(flag: string): string {
  return flag.replace(/^-+/, "");
}

function entryOf(key: string, help: readonly HelpEntry[]): HelpEntry {
  const entry = help.find(
    ({ spellings, opposites, variable }) =>
      variable === key || [...spellings, ...opposites].some((flag) => keyOf(flag) === key),
  );
  if (entry) return entry;
  const fix = "Use a flag's name without its dashes, or give the build that the preset is for.";
  throw unreadable(`This llama-server has no option ${key}.`, fix);
}
