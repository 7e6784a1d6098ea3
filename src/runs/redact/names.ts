/** User and host names, which may also be ordinary words: root, max, llama. */
import { anyOf, type Found } from "./strings.ts";

/** Names that accounts and machines often have, and that commands, models and logs use as words. */
const ORDINARY: ReadonlySet<string> = new Set(
  `admin ai amd app apple arch arm arm64 base bench benchmark bin build cache chat code coder core
  cpu cuda data debian default demo desktop dev docker embedded engine env fedora gemma ggml gguf
  gpu guest home host instruct intel large linux llama llamatach llm local localhost mac main max
  media memory metal min mini mistral model models neon node nvidia ollama phi pro prompt public
  python qwen rocm root rpc run runner server shared small speed sve system test time tiny token
  ubuntu ultra user vulkan will windows work x86`.split(/\s+/),
);
/** Fields whose words come from llamatach, a chip's maker or a model's format, and never from a user. */
const FIXED =
  /(^|\.)(kind|status|stage|source|reason|verdict|verified|measuredBy|changed|simd|unusedSimd|buffer|architecture|quant|tensorTypes|settings|goal|platform|cpu|gpus|gpusUsed|caveats|better|topic|unit|warnings\.id)(\.|$)/;
/** Where a user writes a name of their own choice. */
const LABEL = /^(?:-a|--alias|--tags)(?:=|$)|^\w*(?:ALIAS|USER|USERNAME|LOGNAME|HOSTNAME)=/;

/** `names` gives, for each name in lower case, what stands for it. */
export function nameRemover(
  names: ReadonlyMap<string, string>,
  strings: readonly Found[],
): (found: Found) => string {
  const fixed = wordsOf(strings.filter(({ field }) => FIXED.test(field)));
  const ofModel = wordsOf(strings.filter(({ field }) => /model\.(name|architecture)$/.test(field)));
  const all = [...names.keys()];
  const ordinary = (name: string): boolean =>
    name.length < 3 || ORDINARY.has(name) || fixed.has(name);
  const anywhere = wholeWord(all.filter((name) => !ordinary(name)));
  const inLabel = wholeWord(all.filter((name) => !ordinary(name) || !ofModel.has(name)));
  const name = anyOf(all);
  const certainName = new RegExp(
    String.raw`(?<![\w.-])${name}(?=@(?!i?q\d|b?f\d))|(?<=@|\b(?:user|host)(?:name)?(?:[=:] ?| )["']?)${name}(?![\w-])`,
    "gi",
  );
  const placeholder = (found: string): string => names.get(found.toLowerCase()) ?? "USER";
  return ({ text, field, before }) => {
    if (FIXED.test(field) || /^--?[A-Za-z][\w-]*$/.test(text)) return text;
    const variable = /^environment\.(\w+)$/.exec(field)?.[1];
    const label = [text, before.includes("=") ? "" : before, `${variable}=`].some((one) =>
      LABEL.test(one),
    );
    return text.replace(label ? inLabel : anywhere, placeholder).replace(certainName, placeholder);
  };
}

/** `ada` in `ada-7b`, `ada2` and `adas-model`, but not in `adapter` or a hash. */
function wholeWord(names: readonly string[]): RegExp {
  return new RegExp(
    String.raw`(?<![\p{L}\p{N}])${anyOf(names)}(?=(?:s|\d*)(?![\p{L}\p{N}]))`,
    "giu",
  );
}

function wordsOf(strings: readonly Found[]): Set<string> {
  const text = strings.map((found) => found.text.toLowerCase()).join(" ");
  return new Set([/[a-z]+/g, /[a-z\d]+/g, /\S+/g].flatMap((word) => text.match(word) ?? []));
}
