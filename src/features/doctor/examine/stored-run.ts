/** What a stored run shows. No model or command runs again, so every gain is a bound. */
import { LlamatachError } from "../../../system/errors.ts";
import { hottestBinary, isRust } from "./code.ts";
import type { Evidence } from "../rules/evidence.ts";
import type { Skipped } from "../kind.ts";
import type { Timing } from "../../../measure/placement.ts";
import { threadsIn } from "../../../measure/program-output.ts";
import type { Hardware } from "../../../hardware/hardware.ts";
import { detectHost } from "../../../hardware/host.ts";
import type { Roofline } from "../../../hardware/roofline.ts";
import type { Mix } from "../../mix/index.ts";
import type { Model } from "../../../model/model.ts";
import { resolveModel } from "../../../model/resolve.ts";
import { analyse, inPhases, phasesOf, roleOf, unpackProfile } from "../../profile/index.ts";
import { targetFlag } from "../../../report/wording.ts";
import { findRun } from "../../../runs/find.ts";
import type { Target } from "../../../system/target/target.ts";
import { type Examination, noProfile, programOf, readCode } from "./examination.ts";
import { limitOf } from "./limit.ts";
import type { DoctorOptions } from "../options.ts";
import { examineLab } from "./stored-lab.ts";
import { examineWatch } from "./stored-watch.ts";
import type { Run } from "./named-run.ts";
import { profileKind } from "../../profile/kind.ts";
import { changedSettings } from "../../../engines/compare-settings.ts";
import type { SettingName } from "../../../engines/settings.ts";
import { generationDepth } from "../../../measure/rooflines.ts";
import { textName } from "../../../runs/text-name.ts";
import { winnerSettings } from "../../bench/index.ts";
import { wasBusy } from "../../../hardware/load.ts";

type Timed = Omit<Timing, "model" | "facts" | "outputFirst"> & {
  engine: string | undefined;
  roofline?: Roofline | undefined;
  load?: Evidence["text"];
};

export async function examineRun(
  target: Target,
  asked: Run,
  options: DoctorOptions,
): Promise<Examination> {
  if (asked.kind === "lab") return examineLab(asked);
  if (asked.kind === "watch") return examineWatch(asked);
  const run = await sourceProfile(asked);
  // The shares in a mix of chosen functions are not those of the program.
  const storedMix = asked.kind === "mix" && asked.only.length === 0 ? kernelsOf(asked) : null;
  const engines = "engines" in run ? run.engines : [];
  const summary = "model" in run ? run.model : null;
  const foreign = run.kind === "profile" && run.importedFrom !== null;
  // An imported profile may come from any CPU.
  const hardware = foreign
    ? { ...run.hardware, cpu: { ...run.hardware.cpu, simd: null, numaNodes: null } }
    : run.hardware;
  // The paths in a run mean nothing on another target.
  const sameTarget = hardware.system.target === target.remote?.name;
  const here = sameTarget && (await isThisMachine(target, hardware, options));
  const model = summary && sameTarget ? await sameModel(target, summary, options) : null;
  const busyCpus = wasBusy(run.warnings) ? true : undefined;
  const skipped: Skipped[] = [];

  if (!sameTarget) {
    const flag = targetFlag(hardware);
    const fix = flag ? `Add${flag}.` : "Leave out --target.";
    const reason = `The run's model and programs, which are on another machine. ${fix}`;
    skipped.push({ id: "files", reason });
  }

  const whole = run.kind === "profile" && run.profile ? unpackProfile(run.profile) : null;
  const recorded =
    whole && phasesOf(whole).includes("generation") ? inPhases(whole, ["generation"]) : whole;
  if (!recorded) skipped.push(noProfile({ message: whyNoProfile(run), fix: "" }));
  if (run.kind === "mix" && !storedMix) {
    const reason = `The mix, which is only of ${run.only.join(", ")}.`;
    skipped.push({ id: "instructions", reason });
  }
  const argv = ((run.kind === "profile" || run.kind === "tune") && run.command?.argv) || [];
  const binary = here ? hottestBinary(recorded) : undefined;
  const rust = binary !== undefined && (await isRust(target, binary, options));
  const tuned = run.kind === "tune";
  const common: Evidence = {
    hardware,
    busyCpus,
    program: { argv, rust },
    tuned,
    proven: provenIn(run),
    graphs: run.kind === "profile" ? run.graphs : undefined,
  };

  const evidence: Evidence[] = [];
  const timings = timingsOf(run);
  const untimed = engines.filter(({ id }) => !timings.some(({ engine }) => engine === id));
  const cases = [...timings, ...untimed.map(({ id }) => id)];
  for (const one of cases.length > 0 ? cases : [undefined]) {
    const timed = typeof one === "object" ? one : null;
    const engine = engines.find(({ id }) => id === (timed?.engine ?? one));
    const code = storedMix
      ? { profile: recorded ? analyse(recorded) : undefined, mix: storedMix, skipped: [] }
      : await readCode(
          target,
          recorded && !sameTarget ? { ...recorded, binaries: [] } : recorded,
          here && engine ? programOf(engine) : null,
          { ...options, recordedAt: run.createdAt },
        );
    skipped.push(...code.skipped);
    const timing =
      timed && model && engine ? { ...timed, model, facts: engine, outputFirst: true } : undefined;
    const roofline =
      timed?.roofline ??
      (timing && here ? (await limitOf(target, timing, hardware, options)).roofline : undefined);
    if (timed && !roofline) {
      const cause = here ? "Its model is not where it was." : "It was made on another machine.";
      const reason = `The roofline, which this run does not hold. ${cause}`;
      skipped.push({ id: "roofline", reason });
    }
    const threads = timed?.settings?.threads ?? threadsIn(argv);
    const { profile, mix } = code;
    const text = timed?.load && { acceptedShare: timed.load.acceptedShare };
    evidence.push({ ...common, text, engine, timing, threads, roofline, profile, mix });
  }
  const [first = common, ...others] = evidence;
  return {
    examined: "run",
    run: asked.id,
    subject: subjectOf(run),
    model: summary,
    settings: timings[0]?.settings ?? null,
    ...("workload" in run && run.workload.text && { text: textName(run.workload.text) }),
    engines,
    evidence: [first, ...others],
    skipped,
    warnings: [],
  };
}

function provenIn(run: Run): SettingName[] {
  if (run.kind !== "tune" || run.status !== "done" || !run.baseline) return [];
  return changedSettings(run.baseline.settings, run.winner.settings);
}

function subjectOf(run: Run): string {
  if (run.kind === "commands") return run.results.map(({ argv }) => argv.join(" ")).join(" and ");
  return "subject" in run ? run.subject : "model" in run ? run.model.name : run.url;
}

function whyNoProfile({ kind }: Run): string {
  if (kind === "profile") return "This run has no samples.";
  if (kind === "commands") return "This run has only times. Put the command after --.";
  return kind === "microbench"
    ? "Kernels timed alone have no share of a model's time."
    : "This run has none.";
}

/** A static mix says nothing of what ran, so only its matrix kernels count. */
function kernelsOf(mix: Mix): Mix {
  if (mix.basis !== "static") return mix;
  return { ...mix, functions: mix.functions.filter((one) => roleOf([one]) === "matmul") };
}

/** The profile that a sampled mix was made from, while it is still stored. */
async function sourceProfile(run: Run): Promise<Run> {
  const id = run.kind === "mix" && run.profile;
  const found = id ? await findRun(id, [profileKind]).catch(() => null) : null;
  return found ?? run;
}

/** The run's answer comes first. */
function timingsOf(run: Run): Timed[] {
  if (run.kind === "bench") {
    const [{ ctx }, depth] = [run.workload, generationDepth(run.workload)];
    return run.results.map((one) => ({
      ...one,
      ctx,
      depth,
      tokensPerSecond: one.tg?.median ?? null,
    }));
  }
  if (run.kind === "tune" && run.status === "done") {
    const { winner, roofline, workload } = run;
    const depth = generationDepth(winner.timed);
    const settings = winnerSettings(run);
    return [
      {
        ...winner,
        settings,
        roofline,
        ctx: workload.ctx,
        depth,
        tokensPerSecond: winner.tg.median,
      },
    ];
  }
  const request = run.kind === "run" ? run : run.kind === "profile" ? run.request : null;
  if (!request || !("engines" in run)) return [];
  const { settings, ctx, promptTokens, genTokens, tg } = request;
  const depth = promptTokens + genTokens / 2;
  return [{ engine: run.engines[0]?.id, settings, ctx, depth, tokensPerSecond: tg }];
}

async function isThisMachine(
  target: Target,
  then: Hardware,
  { signal }: DoctorOptions,
): Promise<boolean> {
  const now = await detectHost(target, signal);
  const marks = ({ cpu, memory }: Pick<Hardware, "cpu" | "memory">): string =>
    [cpu.name, cpu.logicalCpus, memory.totalBytes].join();
  return marks(now) === marks(then);
}

async function sameModel(
  target: Target,
  { path, sizeBytes }: Model["summary"],
  { signal }: DoctorOptions,
): Promise<Model | null> {
  try {
    // As a path, so that a run can never start a download.
    const { model } = await resolveModel(target.resolve(path), target, { signal, asFolder: true });
    return model.summary.sizeBytes === sizeBytes ? model : null;
  } catch (error) {
    if (error instanceof LlamatachError) return null;
    throw error;
  }
}
