/** Keys and tokens in the command of any program, whose flags we cannot know. */
import { HIDDEN, hideSecrets } from "../command/secrets.ts";

// --api-key, --hf_token, -password, but neither --max-tokens nor --key-file
const SECRET_FLAG =
  /^--?([\w-]*[-_]|api|access|auth)?(key|token|secret|passw(or)?d|credentials|auth)$/i;
// Authorization: Bearer abc, X-Api-Key: abc
const SECRET_HEADER = /^((?:[\w-]*-)?(?:authorization|cookie|key|token)\s*:\s*)\S.*$/is;
// {"api_key": "abc"}
const SECRET_FIELD =
  /("(?:[\w-]*[-_]|api)?(?:key|token|secret|password)"\s*:\s*")(?:\\.|[^"\\])*/gi;
// The prefixes that Hugging Face, GitHub and OpenAI give their tokens
const KNOWN_TOKEN = /\b(?:hf_[A-Za-z0-9]{20,}|(?:gh[pousr]_|github_pat_|sk-)[\w-]{20,})/g;
const PASSWORD_IN_URL = /(:\/\/)[^\s/@:]*:[^\s/@]*@/g;
/** A word of a shell script, with its quotes. */
const SCRIPT_WORD = /(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s'"\\;|&()])+/gs;

export function hideProgramSecrets(argv: readonly string[]): string[] {
  return hideSecrets(argv).map((word, index) => {
    const before = argv[index - 1] ?? "";
    const [, flag = "", value] = /^(-[^=\s]*)=(.*)$/s.exec(word) ?? [];
    if (SECRET_FLAG.test(before) && !word.startsWith("--")) return HIDDEN;
    if (["-u", "--user"].includes(before) && /^[^\s:]+:/.test(word)) return HIDDEN;
    if (value !== undefined) {
      return `${flag}=${hideProgramSecrets([flag, value])[1]}`;
    }
    // A script may start with a secret's assignment, and go on to much else.
    const script = argv[index] ?? "";
    if (/^-\w*c$|^-Command$/.test(before) && /\s/.test(script))
      return hideInText(hideInScript(script));
    if (SECRET_HEADER.test(word)) return word.replace(SECRET_HEADER, `$1${HIDDEN}`);
    return hideInText(/\s/.test(word) ? hideInScript(word) : word);
  });
}

function hideInText(text: string): string {
  return text
    .replace(SECRET_FIELD, `$1${HIDDEN}`)
    .replace(KNOWN_TOKEN, HIDDEN)
    .replace(PASSWORD_IN_URL, `$1${HIDDEN}@`);
}

/** Such as the argument of `sh -c`. The words without a secret stay as they were written. */
function hideInScript(script: string): string {
  const written = script.match(SCRIPT_WORD) ?? [];
  const bare = written.map((word) =>
    word.replace(/\\(.)|'([^']*)'|"((?:\\.|[^"\\])*)"/gs, "$1$2$3"),
  );
  const hidden = hideProgramSecrets(bare);
  let index = -1;
  return script.replace(SCRIPT_WORD, (word) => {
    const safe = hidden[++index] ?? HIDDEN;
    if (safe === bare[index]) return word;
    return /\s/.test(safe) ? `'${safe}'` : safe;
  });
}
