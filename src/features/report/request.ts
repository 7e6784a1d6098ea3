/** Turns `report`'s words and flags, llama-dyno's among them, into one request. */
import { InputError } from "../../system/errors.ts";
import { formatOfFile, type ReportFormat } from "../../report/formats.ts";

export interface RequestFlags {
  format?: ReportFormat;
  output?: string;
  json?: boolean;
  fromJson?: string;
}

export interface ReportRequest {
  /** `null` for the last run. */
  name: string | null;
  /** `null` for stdout. */
  path: string | null;
  format: ReportFormat;
}

export function reportRequest(words: readonly string[], flags: RequestFlags): ReportRequest {
  const { output, json, fromJson } = flags;
  const [name, jsonPath] = nameAndPath(words, flags);
  if (jsonPath !== undefined && (!json || output !== undefined)) {
    const message = `"${jsonPath}" is one argument too many.`;
    throw new InputError("bad-usage", message, "Give one run, and name the file to write with -o.");
  }
  const path = output ?? jsonPath ?? null;
  const fix = "End it in .html, .md, .json or .txt, or add --format.";
  const format = flags.format ?? (output === undefined ? null : formatOfFile(output, fix));
  if (json && path === null && format !== null && format !== "json" && format !== "dyno") {
    const message = `--json and --format ${format} cannot both be printed.`;
    throw new InputError("bad-usage", message, "Leave one out, or name a file with -o.");
  }
  return { name: fromJson ?? name ?? null, path, format: format ?? (json ? "json" : "terminal") };
}

/** llama-dyno's `--json PATH` may come before the model, and `--from-json` needs no model. */
function nameAndPath(words: readonly string[], flags: RequestFlags): (string | undefined)[] {
  const [first = "", second] = words;
  const modelLast = second === undefined ? flags.fromJson !== undefined : /\.gguf$/i.test(second);
  return flags.json && modelLast && /\.json$/i.test(first) ? [second, first] : [...words];
}
