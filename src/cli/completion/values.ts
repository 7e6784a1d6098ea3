/** What a flag or an argument takes, read from its declaration, so that a new one needs no entry here. */
import { readdir } from "node:fs/promises";
import { type Argument, Option } from "commander";
import { messageOf } from "../../system/errors.ts";
import { storePaths } from "../../system/store/paths.ts";
import type { Offer } from "./offer.ts";
import { pathOffers } from "./paths.ts";

/** `one of a, b, c`, or `a, b or c` or `a, b, c` at the start or after a colon. */
const LIST =
  /(?:one of ((?:[\w-]+, )*[\w-]+(?: or [\w-]+)?)|(?:^|: |^Give )((?:[\w-]+, )*[\w-]+(?: or |, )[\w-]+))(?=$|[.;]| \()/;
/** `load: start it; full: fill it too` */
const EXPLAINED = /(?<=^|; )[\w-]+(?=: )/g;
const NEWEST_RUNS = 20;

export async function valueOffers(
  taker: Option | Argument,
  typed: string,
  others: readonly Option[],
): Promise<Offer[]> {
  const kind =
    taker instanceof Option ? (/[<[](.*)[>\]]/.exec(taker.flags)?.[1] ?? "") : taker.name();
  if (kind.includes("=")) return pairOffers(taker, typed, others);
  const choices = choicesOf(taker);
  if (choices.length > 0) return choices.map((word) => ({ word }));

  if (kind === "target") {
    const { readTargets } = await import("../../system/store/targets.ts");
    const named = await readTargets().catch(() => []);
    return named.map(({ name, destination }) => ({ word: name, meaning: destination }));
  }

  // A flag's help may speak of a model or a run that it does not take.
  const about = taker instanceof Option ? kind : `${kind} ${taker.description}`;
  const baseline = /baseline/.test(taker instanceof Option ? taker.name() : about);
  const says = (pattern: RegExp): boolean => pattern.test(about);
  const model = says(/\bGGUF\b|\ba model\b(?!')|^model$/);
  const run = says(/^(run|id)s?\b|\ba run\b/) || taker.name() === "baseline";
  const takesFile = run && /\bfile\b/.test(taker.description);
  const endings = [model && "gguf", takesFile && "jsonl?|csv"].filter(Boolean);
  const offers: Offer[] = [];
  if (model) offers.push({ word: "demo", meaning: "GPT-2" });
  if (takesFile) offers.push({ word: "last", meaning: "the last tune" });
  if (run) offers.push(...(await storedOffers(storePaths().runs, typed)).slice(-NEWEST_RUNS));
  if (baseline) offers.push(...(await storedOffers(storePaths().baselines, typed)));
  if (kind === "engine")
    offers.push({ word: "embedded" }, ...(await pathOffers(typed, /llama-bench/)));
  else if (endings.length > 0)
    offers.push(...(await pathOffers(typed, new RegExp(`\\.(${endings.join("|")})$`, "i"))));
  else if (says(/^(dir|folder)\b/i)) offers.push(...(await pathOffers(typed, null)));
  else if (says(/^(path|file|command)s?\b/i)) offers.push(...(await pathOffers(typed, /./)));
  return offers;
}

/** Those declared, else those that its parser names when it refuses a value, else those of its help. */
function choicesOf(taker: Option | Argument): string[] {
  const choices = taker.argChoices ?? listIn(refusal(taker, "?"));
  if (choices.length > 0 || !(taker instanceof Option)) return choices;
  const explained = taker.description.match(EXPLAINED) ?? [];
  return explained.length > 1 ? explained : listIn(taker.description);
}

/** `NAME=VALUE`, where a name may be that of a flag which lists its values. */
function pairOffers(taker: Option | Argument, typed: string, others: readonly Option[]): Offer[] {
  const name = /^([^=]*)=/.exec(typed)?.[1];
  if (name === undefined) return choicesOf(taker).map((one) => ({ word: `${one}=` }));
  const flag = others.find(({ long }) => long === `--${name.replace(/^cache$/, "ctk")}`);
  const refused = refusal(taker, `${name}=?`);
  if (refused === refusal(taker, "?")) return [];
  const values = refused ? listIn(refused) : flag ? choicesOf(flag) : [];
  return values.map((value) => ({ word: `${name}=${value}` }));
}

function refusal(taker: Option | Argument, text: string): string {
  try {
    taker.parseArg?.(text, undefined);
    return "";
  } catch (error) {
    return messageOf(error);
  }
}

function listIn(text: string): string[] {
  const [, named, bare] = LIST.exec(text) ?? [];
  return (named ?? bare)?.split(/, | or /) ?? [];
}

/** A slash in a baseline's name is spelled out in its file's. */
async function storedOffers(folder: string, typed: string): Promise<Offer[]> {
  const files = await readdir(folder).catch((): string[] => []);
  const names = files.flatMap(
    (file) => /^(.*)\.json$/.exec(file)?.[1]?.replaceAll("%2F", "/") ?? [],
  );
  return names
    .filter((name) => name.startsWith(typed))
    .sort()
    .map((word) => ({ word }));
}
