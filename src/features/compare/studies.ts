/** `compare` of profiles and of mixes. */
import { stat } from "node:fs/promises";
import { InputError } from "../../system/errors.ts";
import { distinctWarnings, type Observed } from "../../system/events.ts";
import { findBaseline } from "../../runs/baselines.ts";
import type { MixRun } from "../mix/kind.ts";
import type { ProfileRun } from "../profile/kind.ts";
import type { MixComparison, MixSide } from "../mix/index.ts";
import type { OperationsComparison, ProfileComparison, ProfilePhase } from "../profile/index.ts";
import type { GateOptions } from "../../runs/gate/options.ts";
import { KINDS } from "../runs/kind.ts";
import { isLast } from "../../runs/find.ts";

interface Named<Run> {
  /** As the user gave it. */
  name: string;
  run: Run;
}

export type Studies =
  | { of: "profile"; base: Named<ProfileRun>; other: Named<ProfileRun> }
  | { of: "mix"; base: Named<MixRun>; other: Named<MixRun>; more: Named<MixRun>[] };

/** It has the fields of every comparison, though nothing in it is timed well enough for a gate. */
export type StudyComparison = (
  | ProfileComparison
  | OperationsComparison
  | (MixComparison & { more: MixSide[] })
) & {
  gate: null;
  differences: [];
  drift: [];
};

const NO_PROFILE: readonly string[] = ["profile-empty", "profile-unrecognised"];

/** `null` if they are runs of any other kind. */
export async function findStudies(
  names: readonly string[],
  observed: Observed,
): Promise<Studies | null> {
  const [profiles, mixes]: [Named<ProfileRun>[], Named<MixRun>[]] = [[], []];
  const kinds: string[] = [];
  const found = new Map<string, ProfileRun | MixRun | null>();
  for (const name of names) if (!isLast(name)) found.set(name, await studyNamed(name, observed));
  // `last` is the newest of the others' kind.
  const [like] = found.values();
  for (const name of names) {
    const run = isLast(name)
      ? like && (await studyNamed(name, observed, like.kind))
      : found.get(name);
    if (run?.kind === "profile") profiles.push({ name, run });
    if (run?.kind === "mix") mixes.push({ name, run });
    kinds.push(run?.kind ?? "");
  }
  const [[base, other, ...more], [before, after]] = [mixes, profiles];
  if (base && other && mixes.length === names.length) return { of: "mix", base, other, more };
  if (before && after && profiles.length === names.length) {
    if (names.length === 2) return { of: "profile", base: before, other: after };
    const message = `${names.length} profiles were given, and a flamegraph shows the change between two.`;
    throw new InputError("bad-usage", message, "Compare them two at a time.");
  }
  const [one] = [...profiles, ...mixes];
  if (!one) return null;
  const odd = names[kinds.findIndex((kind) => kind !== one.run.kind)] ?? "";
  // One that cannot be read at all has a better error of its own.
  if (!found.get(odd) && !/\.gguf$/i.test(odd)) await findBaseline(odd, KINDS);
  const message = `${one.name} is a ${one.run.kind}, and ${odd} is not.`;
  throw new InputError(
    "nothing-to-compare",
    message,
    "Give two runs of one kind; `llamatach runs` lists them.",
  );
}

export async function inAskedPhases(
  studies: Studies | null,
  phases: readonly ProfilePhase[],
): Promise<Studies> {
  if (studies?.of !== "profile")
    throw new InputError("bad-usage", "--phase is for two profiles of models.", "Leave it out.");
  const { withPhases } = await import("../profile/index.ts");
  const shown = ({ name, run }: Named<ProfileRun>): Named<ProfileRun> => ({
    name,
    run: withPhases(run, phases),
  });
  return { ...studies, base: shown(studies.base), other: shown(studies.other) };
}

export async function compareStudies(
  studies: Studies,
  gate: GateOptions,
): Promise<StudyComparison> {
  if (gate.failOnRegression || gate.strict || gate.thresholdPercent !== undefined) {
    const message = `A ${studies.of} is of one run, which cannot prove a regression.`;
    const fix = "Gate on runs of `llamatach bench`, or leave out the gate's flags.";
    throw new InputError("bad-usage", message, fix);
  }
  const ungated: Pick<StudyComparison, "gate" | "differences" | "drift"> = {
    gate: null,
    differences: [],
    drift: [],
  };
  if (studies.of === "profile") {
    const { base, other } = studies;
    const { compareOperations, compareProfiles, hasOperations } = await import(
      "../profile/index.ts"
    );
    const names = [base.name, other.name] as const;
    if (hasOperations(base.run) && hasOperations(other.run))
      return { ...compareOperations([base.run, other.run], names), ...ungated };
    const [timed, sampled] = hasOperations(base.run) ? [base, other] : [other, base];
    if (hasOperations(timed.run)) {
      const message = `${timed.name} is a profile by operation, and ${sampled.name} is sampled.`;
      throw new InputError("nothing-to-compare", message, "Record both in the same way.");
    }
    return { ...compareProfiles(base.run, other.run, names), ...ungated };
  }
  const { compareMixes } = await import("../mix/index.ts");
  const first = compareMixes(studies.base, studies.other);
  const rest = studies.more.map((one) => compareMixes(studies.base, one));
  return {
    ...first,
    more: rest.map(({ other }) => other),
    warnings: distinctWarnings([first, ...rest].flatMap((one) => one.warnings)),
    ...ungated,
  };
}

/** A stored profile or mix, or a profiler's file of stacks, which is read and not stored. */
async function studyNamed(
  name: string,
  observed: Observed,
  kind?: string,
): Promise<ProfileRun | MixRun | null> {
  const file = await stat(name).catch(() => null);
  // A pipe can be read only once, and may hold llama-bench's rows.
  if (/\.gguf$/i.test(name) || file?.isFIFO()) return null;
  const run = await findBaseline(name, KINDS, { usable: (one) => one.kind === kind }).catch(
    () => null,
  );
  if (run) return run.kind === "profile" || run.kind === "mix" ? run : null;
  if (!file?.isFile()) return null;
  const { localTarget } = await import("../../system/target/local.ts");
  const { importProfile } = await import("../profile/index.ts");
  const { signal, onEvent } = observed;
  const imported = await importProfile(localTarget, localTarget.resolve(name), {
    signal,
    onEvent,
  }).catch((error: unknown) => {
    if (error instanceof InputError && NO_PROFILE.includes(error.code)) return null;
    throw error;
  });
  return imported?.profile ? imported : null;
}
