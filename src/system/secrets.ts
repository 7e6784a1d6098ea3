/** Keeps keys, tokens and passwords out of everything that is stored, logged or shared. */

import { mattersToSpeed } from "./variables.ts";

/** Stands where a secret was. */
export const HIDDEN = "<hidden>";

/** How the name of a secret ends, whether it is a flag, a variable, a header or a field. */
const NAME_ENDINGS: readonly string[] = [
  "token|secret|passw(?:or)?d|passphrase|credentials|cookie|authorization|bearer",
  // These also end ordinary words: monkey, bypass, compat.
  String.raw`(?:(?<![a-z\d])|api|access|auth|secret|private|ssh|db)(?:key|auth|pass|pat)`,
  "[-_]pwd|secret[-_]key[-_]base",
  // llama-server's list of MCP servers holds their tokens.
  "mcp[-_]servers[-_]json",
];
/** --eos-token, ms_per_token, --two-pass */
const ORDINARY_ENDING =
  "(?<![a-z])(?:(?:[be]os|eot|pad|unk|per|stop|first)[-_]?token|(?:single|two|multi)[-_]pass)";
const NAME = `(?:${NAME_ENDINGS.join("|")})(?<!${ORDINARY_ENDING})`;
/** `-hft` is llama.cpp's `--hf-token`. */
const FLAG = String.raw`(?<![\w-])-(?:[\w-]{0,80}${NAME}|hft)`;

const SECRET_NAME = new RegExp(`${NAME}$`, "i");
const SECRET_FLAG = new RegExp(`^${FLAG}$`, "i");
/** After any other, a word that starts with `--` is the next flag, as in `--no-auth --port 1`. */
const NEVER_A_SWITCH = /api.?key|token|secret|passw|hft|json/i;

const IN_QUOTES = String.raw`[^"\\]*(?:\\.[^"\\]*)*`;
const VALUE = String.raw`(?:"${IN_QUOTES}"|'[^']*'|[^\s"']*[^\s"';|&])`;
const SCHEME = "(?:(?:Bearer|Basic|token) +)?";
const QUOTED = String.raw`\\(.)|'([^']*)'|"(${IN_QUOTES})"`;
const QUOTES = new RegExp(QUOTED, "gs");
/** The brackets of `A=$(...)`. */
const SUBSTITUTED = String.raw`(?<==\$)\((?:[^()]|\([^()]*\))*\)`;
/** A word with its quotes. In a shell's script, an operator ends it too. */
const TEXT_WORD = new RegExp(String.raw`(?:${QUOTED}|[^\s'"\\]+)+`, "gs");
const SCRIPT_WORD = new RegExp(String.raw`(?:${QUOTED}|${SUBSTITUTED}|[^\s'"\\;|&()]+)+`, "gs");
const JSON_FIELD = /^"[^"]*":/;

/** Matches a secret with what stands before it, which is the first group. */
function after(before: string, secret: string): RegExp {
  return new RegExp(`(${before})(?!${SCHEME}${HIDDEN})(?:${secret})`, "gis");
}

const BEARER = after(
  String.raw`\b(?:Bearer|Authorization:(?:Basic|token)) +`,
  String.raw`[\w.~+/=-]{6,}`,
);

/** These hold in any text. */
const TEXT_PATTERNS: readonly RegExp[] = [
  after(`${FLAG} +`, `(?!-)${VALUE}`),
  // HF_TOKEN=abc and user=a&password=abc, but not llama.cpp's --override-kv a.key=int:1
  after(`${NAME}=`, `(?!=|(?:int|float|bool):)${VALUE}`),
  // {"accessToken": "abc"}
  after(String.raw`${NAME}"\s*:\s*"`, `(?!")${IN_QUOTES}`),
  // The same within double quotes, as Python writes it, or with a number
  after(String.raw`${NAME}(?:\\+"|')\s*:\s*(?:\\+"|')`, String.raw`[^"'\\]+`),
  after(String.raw`${NAME}\\*["']\s*:\s*`, String.raw`\d{4,}`),
  after(String.raw`\b(?:authorization|cookie|api-key): +${SCHEME}`, String.raw`[^\s"'][^\n"']*`),
  // https://user:password@host/, and a signed address's query
  after("://", String.raw`[^\s/@]+(?:@[^\s/@"]+)*(?=@)`),
  after(String.raw`\bhttps?://(?:(?!https?://)[^\s?"'])+?\?`, String.raw`[^\s"']+`),
  // The prefixes of Hugging Face, GitHub, GitLab, OpenAI and its imitators, and AWS
  /(^|[^A-Za-z\d])(?:hf_[A-Za-z\d]{16,}|(?:gh[pousr]_|github_pat_|glpat-|sk-)(?![\w.-]{0,99}\.gguf)[\w-]{16,}|AKIA[A-Z\d]{16,})/g,
];

/** These hold in one word of a command, where a secret runs to the end, spaces and quotes included. */
const WORD_PATTERNS: readonly RegExp[] = [
  // X-Api-Key: abc, but not C++'s token::next
  after(String.raw`^[\w-]*${NAME}\s*:(?!:)\s*${SCHEME}`, String.raw`\S.*`),
  // curl's -ubob:abc
  after("^-u", String.raw`[^\s:=]+:.+`),
  after("^https?://", "[^/]+(?=@)"),
  after(String.raw`^https?://[^?]*\?`, ".+"),
];

export function isSecretVariable(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** For a message, a log or a command line. */
export function hideSecretsInText(text: string): string {
  return hideInLine(text, TEXT_WORD);
}

/**
 * For the words of any program's command. What stands around a secret stays, and a variable keeps
 * its value only if it is known to matter.
 */
export function hideSecretsInWords(argv: readonly string[]): string[] {
  let lead: string | undefined;
  return argv.map((word, index) => {
    const before = argv[index - 1] ?? "";
    if (index > 0 && !/^\w+=|^-[iu]$/.test(before) && argv[index - 2] !== "-u") lead = before;
    const known = hideSecretsInWord(word, before);
    return isScript(word, before) ? hideVariablesInScript(known) : hideVariable(known, lead);
  });
}

function isScript(word: string, before: string): boolean {
  return /^-\w*c$|^-Command$/.test(before) && /[\s;|&]/.test(word);
}

/**
 * A name in capitals counts anywhere, and any other where a shell or `env` would take it for a
 * variable. `lead` is the last word before it that is neither a variable nor an option of `env`.
 */
function hideVariable(word: string, lead: string | undefined): string {
  const name = /^((?:--env=)?[A-Za-z_]\w*)=./s.exec(word)?.[1];
  if (name === undefined || mattersToSpeed(name)) return word;
  const placed = lead === undefined || /(^|\/)(env|export|sudo|-e|--env)$/.test(lead);
  return placed || !/^[a-z_]|^\w+[a-z]/.test(name) ? `${name}=${HIDDEN}` : word;
}

/** A script has many places where a command may start, so there any assignment counts. */
function hideVariablesInScript(script: string): string {
  return script.replace(SCRIPT_WORD, (written) => {
    const name = /^["']?((?:\$env:)?[A-Za-z_]\w*)=(?!<hidden>\s)./s.exec(written)?.[1];
    if (name !== undefined) {
      if (mattersToSpeed(name)) return written;
      return /^["']/.test(written) ? `'${name}=${HIDDEN}'` : `${name}=${HIDDEN}`;
    }
    // One script may hold another, in quotes.
    const [, mark, inner] = /^(["'])(.*\s.*)\1$/s.exec(written) ?? [];
    return inner ? `${mark}${hideVariablesInScript(inner)}${mark}` : written;
  });
}

/**
 * For a command that is to be printed and run again. A value that holds a secret is hidden whole,
 * so that a variable can take its place.
 */
export function hideSecretValues(argv: readonly string[]): string[] {
  return hideSecretsInWords(argv).map((word, index) =>
    word === argv[index] ? word : `${/^[\w-]+=/.exec(word)?.[0] ?? ""}${HIDDEN}`,
  );
}

/** `before` is the word before it, which may be its flag. */
export function hideSecretsInWord(word: string, before: string): string {
  if (SECRET_FLAG.test(before) && (!word.startsWith("--") || NEVER_A_SWITCH.test(before)))
    return HIDDEN;
  // A script may start with a secret's assignment, and go on to much else.
  if (isScript(word, before)) return hideInLine(word, SCRIPT_WORD);
  const [, name, value = ""] = /^([\w-]+)=(.*)$/s.exec(word) ?? [];
  if (name === undefined || isLogin(word, before)) return hideInValue(word, before);
  const secret = isSecretVariable(name) || SECRET_FLAG.test(name);
  return `${hideMatches(name, TEXT_PATTERNS)}=${secret ? HIDDEN : hideInValue(value, name)}`;
}

function hideInValue(value: string, flag: string): string {
  if (isLogin(value, flag)) return HIDDEN;
  const hidden = hideMatches(value, WORD_PATTERNS);
  return /\s/.test(hidden) ? hideSecretsInText(hidden) : hideMatches(hidden, TEXT_PATTERNS);
}

/** As in curl's `--user bob:abc`. */
function isLogin(value: string, flag: string): boolean {
  return /^(-[a-zA-Z]{0,4}u|--(proxy-)?user)$/.test(flag) && /^[^\s:]+:(?!\/\/)/.test(value);
}

function hideMatches(text: string, patterns: readonly RegExp[]): string {
  return patterns.reduce((rest, pattern) => rest.replace(pattern, `$1${HIDDEN}`), text);
}

/** Splits a line as a shell would. The words without a secret stay as they were written. */
function hideInLine(line: string, wordPattern: RegExp): string {
  const unquoted = (text: string): string => text.replace(QUOTES, "$1$2$3");
  let before = "";
  const byWord = hideMatches(line, [BEARER]).replace(wordPattern, (written) => {
    const word = unquoted(written);
    const hidden = hideSecretsInWord(word, before);
    before = word;
    if (hidden === word) return written;
    // Where it can, the word keeps its own quotes.
    const inPlace = hideMatches(written, TEXT_PATTERNS);
    if (unquoted(inPlace) === hidden || (inPlace !== written && JSON_FIELD.test(written)))
      return inPlace;
    return /[\s"&]/.test(hidden) ? `'${hidden}'` : hidden;
  });
  return hideMatches(byWord, TEXT_PATTERNS);
}
