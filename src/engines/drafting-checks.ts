/** Refuses a value of `drafting` that no server would run as it is written. */
import { badOption, checkWhole } from "../system/checks.ts";
import { InputError } from "../system/errors.ts";
import {
  type Drafter,
  type Drafting,
  FILE_ALONE,
  fieldsOf,
  MODEL_KINDS,
  NGRAM_KINDS,
  runsWeights,
} from "./drafting.ts";
import { FIELD_NAMES } from "./drafting-text.ts";

const KINDS: readonly string[] = [...NGRAM_KINDS, ...MODEL_KINDS];
/** llama-server's limit on the sizes of its n-gram kinds. */
const MAX_SIZE = 1024;

/** `value` may be anything, since the library's callers build it themselves. */
export function checkDrafting(value: unknown): void {
  if (!Array.isArray(value) || value.some((one) => typeof one !== "object" || one === null)) {
    const needed = 'a list of drafters, such as [{ kind: "ngram-simple" }], or [] for off';
    throw badOption("--drafting", value, needed);
  }
  const drafting = value as Drafting;
  for (const drafter of drafting) checkDrafter(drafter);
  const kinds = drafting.map(({ kind }) => kind);
  const twice = kinds.find((kind, index) => kinds.indexOf(kind) < index);
  if (twice) throw refusal(`--drafting names ${twice} twice.`, "Give each kind once.");
  const early = drafting.slice(0, -1).find(runsWeights);
  if (early) {
    const fix = "Give n-gram kinds first, then at most one model, as in ngram-mod+draft-mtp.";
    throw refusal(`No drafter can follow ${early.kind}.`, fix);
  }
}

function checkDrafter(drafter: Drafter): void {
  const { kind, file, length, least, match, confidence = 0, onCpu = false } = drafter;
  if (!KINDS.includes(kind) && kind !== FILE_ALONE)
    throw badOption("--drafting", kind, `off, or one of ${KINDS.join(", ")}`);
  const fields: readonly string[] = fieldsOf(drafter);
  const [extra] =
    Object.entries(drafter).find(
      ([name, value]) => name !== "kind" && value !== undefined && !fields.includes(name),
    ) ?? [];
  if (extra) {
    const taken = fieldsOf(drafter).map((field) => FIELD_NAMES[field]);
    const name = new Map(Object.entries(FIELD_NAMES)).get(extra) ?? extra;
    throw refusal(`${kind} has no ${name}.`, `It takes ${taken.join(", ") || "no values"}.`);
  }
  checkWhole(`The length of ${kind}`, length, 1, MAX_SIZE);
  checkWhole(`The least of ${kind}`, least, 0, length ?? MAX_SIZE);
  checkWhole(`The match of ${kind}`, match, 1, MAX_SIZE);
  if (typeof confidence !== "number" || !(confidence >= 0 && confidence <= 1))
    throw badOption(`The confidence of ${kind}`, confidence, "a number from 0 to 1");
  if (typeof onCpu !== "boolean") throw badOption(`The onCpu of ${kind}`, onCpu, "true or false");
  const ownHeads = kind === "draft-mtp" && file === undefined;
  if (ownHeads && onCpu)
    throw refusal("MTP heads in the model's file lie where the model does.", "Leave on-cpu out.");
  if (runsWeights(drafter) && !ownHeads && (typeof file !== "string" || file === ""))
    throw refusal(`${kind} needs a file.`, `Name it, as in ${kind}:file=small.gguf.`);
}

/** `kinds` are those of the build that `engine` names. */
export function checkDraftKinds(
  drafting: Drafting,
  kinds: readonly string[],
  engine: string,
): void {
  const lacking = drafting.find(({ kind }) => kind !== FILE_ALONE && !kinds.includes(kind));
  if (!lacking) return;
  throw new InputError(
    "engine-lacks-setting",
    `${engine} cannot draft with ${lacking.kind}.`,
    `Give --engine a build that can, or choose from ${["off", ...kinds].join(", ")}.`,
  );
}

function refusal(cause: string, fix: string): InputError {
  return new InputError("bad-option", cause, fix);
}
