/** Reads drafting out of a user's command, and writes another value in its place. */
import { type Drafter, type Drafting, FILE_ALONE, MODEL_KINDS, runsWeights } from "../drafting.ts";
import {
  DRAFT_FLAGS,
  type DraftDialect,
  type DraftFlag,
  numberFlags,
  PLACE_FLAGS,
  stageKeys,
  stageName,
  VALUE_FLAGS,
} from "../llama/draft-spelling.ts";
import {
  type Environment,
  groupOptions,
  liveVariables,
  type Option,
  type ServerCommand,
  withFlag,
  withoutVariables,
} from "./command.ts";
import { distinct } from "../../system/distinct.ts";

/** The flags and variables that serve drafting, each with the drafter that it serves. */
const OWNERS: readonly [pattern: RegExp, owner: string][] = [
  [/^--spec-ngram-simple-/, "ngram-simple"],
  [/^--spec-ngram-map-k-/, "ngram-map-k"],
  [/^--spec-ngram-map-k4v-/, "ngram-map-k4v"],
  [/^--spec-ngram-mod-/, "ngram-mod"],
  [/^(-lc[sd]|--lookup-cache-.*)$/, "ngram-cache"],
  [/^(-mtprot|--mtp-requantize-output-tensor)$/, "draft-mtp"],
  [/^(--(no-)?spec-(draft-.*|replace)|--.*-draft|--?draft(-.*)?)$/, "model"],
  [/^-(m|hfr?|ngl|dev|ct[kv]|tb?|c|C[rb]?|Crb|ot|n?cmoe)d$/, "model"],
  [/^LLAMA_ARG_(.*DRAFT.*|HFD_REPO)$/, "model"],
  [/^(--spec-.*|--recurrent-ckpt-mode|LLAMA_ARG_SPEC_.*)$/, "any"],
];

/** The drafter that a flag or a variable serves: a kind, `model` or `any`. */
export function draftOwner(flagOrVariable: string): string | undefined {
  return OWNERS.find(([pattern]) => pattern.test(flagOrVariable))?.[1];
}

/** ik_llama.cpp's defaults for the two keys that bound a draft. */
const STAGE_LENGTHS: Readonly<Record<string, number>> = { n_max: 16, ngram_size_m: 48 };
/** A comma may be escaped, or inside quotes. */
const STAGE_VALUE = /(?:\\.|='[^']*'|="[^"]*"|[^,])+/g;

/**
 * A `file` is as it was typed. Without a dialect, every variable counts, and `-md` alone is left as
 * `FILE_ALONE`.
 */
export function readDrafting(
  command: ServerCommand,
  env: Environment,
  dialect?: DraftDialect | null,
): Drafting {
  const { options } = command;
  const live = liveVariables(command, env);
  const variable = (name: DraftFlag): string | undefined =>
    [DRAFT_FLAGS[name].variable ?? [], DRAFT_FLAGS[name].oldVariable ?? []]
      .flat()
      .filter((one) => dialect?.variables.includes(one) ?? true)
      .map((one) => live[one])
      .find(Boolean);
  // --spec-default sets ngram-mod's numbers back to their defaults.
  const preset = options.findLastIndex(({ name }) => name === "draftPreset");
  const text = (name: DraftFlag): string | undefined =>
    options.slice(name.startsWith("mod") ? preset + 1 : 0).findLast((one) => one.name === name)
      ?.words[1] ?? variable(name);

  // Each --spec-type adds to the others, and to the variable.
  const listed = [variable("draftKinds") ?? "", ...kindsGiven(command)].flatMap(draftersIn);
  const asked = distinct(
    [...listed, ...(preset < 0 ? [] : [{ kind: "ngram-mod" }])],
    ({ kind }) => kind,
  );
  const file = text("draft");
  const hasFile = (file ?? text("hubDraft")) !== undefined;
  const runs = ({ kind }: Drafter): boolean =>
    (hasFile || kind === "draft-mtp") && (dialect?.kinds.includes(kind) ?? true);
  const models = asked.filter(runsWeights).filter(runs);
  if (hasFile && models.length === 0)
    models.push({ kind: dialect?.fileDrafts ? "draft-simple" : FILE_ALONE });

  const layers = text("draftLayers");
  const onCpu =
    text("draftDevices") === "none" || (layers ? layers === "0" : dialect?.needsLayers === true);
  const placed = { ...(file !== undefined && { file }), ...(hasFile && onCpu && { onCpu }) };
  return [
    ...asked.filter((drafter) => !runsWeights(drafter)),
    ...models.map((drafter) => ({ ...drafter, ...placed })),
  ].map((drafter) => ({
    ...drafter,
    ...numbers(numberFlags(drafter).map(([field, name]) => [field, Number(text(name))])),
  }));
}

function kindsGiven({ options }: ServerCommand): string[] {
  return options.filter(({ name }) => name === "draftKinds").map(({ words }) => words[1] ?? "");
}

/** Without those that a stored run could not hold, which the server refuses or never drafts with. */
function numbers(entries: [field: string, value: number][]): Partial<Drafter> {
  const fits = ([field, value]: [string, number]): boolean =>
    field === "confidence"
      ? Number.isFinite(value)
      : Number.isSafeInteger(value) && value >= (field === "least" ? 0 : 1);
  return Object.fromEntries(entries.filter(fits));
}

/** One value of `--spec-type`: llama.cpp's `a,b`, or ik_llama.cpp's `a:n_max=4,p_min=0`. */
function draftersIn(value: string): Drafter[] {
  const { kinds, values } = splitKinds(value);
  if (kinds.includes("none")) return [];
  return kinds.map((kind) => {
    const keys = stageKeys({ kind });
    const given = keys.filter(([, key]) => values.has(key));
    const at = (key: string): number =>
      Number(values.get(key)?.split("=")[1] ?? STAGE_LENGTHS[key]);
    const read = given.map(([field]): [string, number] => [
      field,
      Math.min(...keys.filter(([other]) => other === field).map(([, key]) => at(key))),
    ]);
    return { kind, ...numbers(read) };
  });
}

/** `values` holds each whole `NAME=VALUE` under its name. */
function splitKinds(value: string): { kinds: string[]; values: Map<string, string> } {
  const [, names = "", rest = ""] = /^([^:]*):?(.*)$/s.exec(value) ?? [];
  const kinds = (names.replaceAll("_", "-").match(/[^,]+/g) ?? []).map(
    (name) => MODEL_KINDS.find((kind) => stageName(kind) === name) ?? name,
  );
  const pairs = rest.match(STAGE_VALUE) ?? [];
  const keyOf = (pair: string): string => pair.replace(/=.*/s, "").replaceAll("-", "_");
  return { kinds, values: new Map(pairs.map((pair) => [keyOf(pair), pair])) };
}

/**
 * Puts `words`, which spell `drafting`, in place of the command's own drafting. Of its other
 * flags and variables, only those that tune a drafter that stays are kept.
 */
export function writeDrafting(
  command: ServerCommand,
  env: Environment,
  drafting: Drafting,
  words: readonly string[],
  dialect?: DraftDialect | null,
): ServerCommand {
  const old = readDrafting(command, env, dialect);
  const [from, to] = [old.find(runsWeights), drafting.find(runsWeights)];
  const sameModel = from && to && from.file === to.file && (to.file ?? from.kind === to.kind);
  const samePlace = sameModel && Boolean(from.onCpu) === Boolean(to.onCpu);
  const kinds = drafting
    .map(({ kind }) => kind)
    .filter((kind) => old.some((one) => one.kind === kind));
  const staying = [...kinds, ...(sameModel ? ["model"] : [])];
  const goes = (flagOrVariable: string): boolean => {
    const owner = draftOwner(flagOrVariable);
    return owner === "any" ? staying.length === 0 : owner !== undefined && !staying.includes(owner);
  };

  const rewritten = Object.keys({ ...VALUE_FLAGS, ...(!samePlace && PLACE_FLAGS) }) as DraftFlag[];
  const isRewritten = ({ name }: Option): boolean => rewritten.some((one) => one === name);
  const added = groupOptions(words)
    .filter(isRewritten)
    .map((option) => withOtherKeys(option, command));
  const options = command.options.filter((one) => isRewritten(one) || !goes(one.spelling));
  const names = new Set([...added.map(({ name }) => name as DraftFlag), ...rewritten]);
  const edited = [...names].reduce(
    (partly, name) =>
      withFlag(
        partly,
        [name],
        added.filter((one) => one.name === name).flatMap((one) => one.words),
      ),
    { ...command, options },
  );
  const replaced = rewritten.flatMap((name) => [
    DRAFT_FLAGS[name].variable,
    DRAFT_FLAGS[name].oldVariable,
  ]);
  const stale = Object.keys(env).filter((name) => replaced.includes(name) || goes(name));
  return withoutVariables(edited, env, stale);
}

/** ik_llama.cpp tunes a drafter inside its `--spec-type`, as with `heads=2`. */
function withOtherKeys(option: Option, command: ServerCommand): Option {
  if (option.name !== "draftKinds") return option;
  const [flag = "", value = ""] = option.words;
  const [kind = ""] = splitKinds(value).kinds;
  const ours = stageKeys({ kind }).map(([, key]) => key);
  const others = kindsGiven(command)
    .map(splitKinds)
    .filter(({ kinds }) => kinds[0] === kind)
    .flatMap(({ values }) =>
      [...values].flatMap(([key, pair]) => (ours.includes(key) ? [] : pair)),
    );
  if (others.length === 0) return option;
  return { ...option, words: [flag, value + (value.includes(":") ? "," : ":") + others.join(",")] };
}
