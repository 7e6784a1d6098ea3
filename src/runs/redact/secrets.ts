/** Keys, tokens and serial numbers, wherever in a text they stand. */
import { HIDDEN, hideSecrets, isSecretVariable } from "../../engines/command/secrets.ts";
import type { Found } from "./strings.ts";

const SECRET_FLAG = String.raw`(?:--(?:[\w-]{1,40}[-_])?(?:api[-_]?key|(?<!(?:[be]os|pad|per|stop|first)[-_])token|secret|passw(?:or)?d)|-hft)`;
const FLAG_ALONE = new RegExp(`^${SECRET_FLAG}$`, "i");
const VALUE = String.raw`(?:"[^"]*"|'[^']*'|[^\s"']+)`;
const ASSIGNED = new RegExp(String.raw`\b([A-Za-z_]\w{0,80})=${VALUE}`, "g");

/** The first group of each is kept. */
const PATTERNS: readonly RegExp[] = [
  new RegExp(String.raw`((?<![\w-])${SECRET_FLAG}(?:=| +))(?!-)${VALUE}`, "gi"),
  /(\b(?:Bearer|Authorization: *(?:Basic|token)|(?:x-)?api-key:) +)[\w.~+/=-]{6,}/gi,
  /("(?:\w{1,40}_)?(?:api_?key|token|secret|password)" *: *")[^"]+/gi,
  // Hugging Face, GitHub, GitLab, OpenAI and its imitators, and AWS
  /(^|[^A-Za-z\d])(?:(?:hf|gh[pousr])_[A-Za-z\d]{16,}|(?:github_pat_|glpat-|sk-)[\w-]{16,}|AKIA[A-Z\d]{16})/g,
  // GPU-5d3a0c4e-91b2-7f60-8a11-0c2d4e6f8a9b, which CUDA takes cut short too, and AMD's GPU-4b2c1a9f8d3e6f7a
  /(\b(?:GPU|MIG)-)[\da-f]{8,}(?:-[\da-f]+)*/gi,
  /()\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/gi,
  /()(?<![\w:])[\da-f]{2}(?::[\da-f]{2}){5}(?![\w:])/gi,
  /(\bserial(?:[ _-]?(?:number|no\.?))?(?: \(system\))?"? *[:=] *"?)[\w-]+/gi,
  // https://user:password@host/, and a signed address's query
  /(:\/\/)[^\s/@]+(?=@)/g,
  /(\bhttps?:\/\/[^\s?"']+\?)[^\s"']+/gi,
];

export function withoutTokens({ text, field, before }: Found): string {
  const variable = /(?:^|\.)env(?:ironment)?\.(\w+)$/.exec(field)?.[1];
  if (FLAG_ALONE.test(before) || (variable && isSecretVariable(variable))) return HIDDEN;
  if (hideSecrets([before, text])[1] === HIDDEN) return HIDDEN;
  const assigned = text.replace(ASSIGNED, (all, name: string) =>
    isSecretVariable(name) ? `${name}=${HIDDEN}` : all,
  );
  return PATTERNS.reduce((rest, pattern) => rest.replace(pattern, `$1${HIDDEN}`), assigned);
}
