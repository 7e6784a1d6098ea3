import { InputError } from "../../system/errors.ts";
import { dynoMeasurement, report, type ReportOptions } from "../report/index.ts";
import { STANDARD_LENGTHS } from "../../runs/measurement.ts";
import type { AnyRun } from "../runs/kind.ts";
import { sameLengths } from "../../measure/workload.ts";
import { FORMAT } from "../../runs/run.ts";
import type { Delivery, Skipped } from "./routes.ts";
import { localPath } from "./local-file.ts";
import { type Layout, type SharedFile, sharedFileOf } from "./shared-file.ts";
import { config, repoNamed } from "../config/index.ts";
import { send } from "./send.ts";
import type { SharingOptions } from "../../runs/redact/redact.ts";

export interface SubmitOptions extends ReportOptions, SharingOptions {
  /** OWNER/NAME. Default: the stored setting. */
  repo?: string | undefined;
  /** Default: `llamatach`. */
  layout?: Layout | undefined;
  /** Is shown what would be sent, and decides. Without it nothing is sent, as in a dry run. */
  confirm?: ((plan: Submission) => boolean | Promise<boolean>) | undefined;
}

export interface Submission extends SharedFile {
  format: typeof FORMAT;
  kind: "submit";
  /** The run's id. */
  run: string;
  repo: string | null;
  /** With no repository, the command that sets one. */
  setRepo: string | null;
  /** Where the last route would write, from the working folder. */
  localPath: string;
  /** `null` if nothing was sent. */
  delivery: Delivery | null;
  skipped: Skipped[];
}

/** Shares the run that `report` finds as a pull request, else as a gist, else as a local file. */
export async function submit(
  name: string | null,
  options: SubmitOptions = {},
): Promise<Submission> {
  const { repo: given, layout = "llamatach", confirm, ...finding } = options;
  const repo = given === undefined ? (await config()).repo : repoNamed(given);
  const run = await report(name, {
    ...finding,
    usable: ({ kind }) =>
      layout === "dyno" ? kind === "tune" || kind === "bench" : kind !== "run",
  });
  checkShareable(run, layout);
  const shared = sharedFileOf(run, layout, options);
  const suggested = layout === "dyno" ? "Lachytonner/llama-dyno-results" : "OWNER/NAME";
  const plan: Submission = {
    format: FORMAT,
    kind: "submit",
    run: run.id,
    repo,
    setRepo: repo ? null : `llamatach config repo ${suggested}`,
    ...shared,
    localPath: localPath(layout, shared.path),
    delivery: null,
    skipped: [],
  };
  if (!(await confirm?.({ ...plan }))) return plan;
  return { ...plan, ...(await send(shared, repo, options)) };
}

function checkShareable(run: AnyRun, layout: Layout): void {
  const refuse = (cause: string, fix: string): never => {
    throw new InputError("run-has-no-winner", `Run ${run.id} ${cause}.`, fix);
  };
  if ("status" in run && run.status !== "done")
    refuse("did not finish", "Measure again, and submit a run that finished.");
  if (run.kind === "run")
    refuse("wrote text, and is no benchmark", "Submit a run of `tune` or `bench`.");
  if (layout === "dyno" && !sameLengths(dynoMeasurement(run).workload, STANDARD_LENGTHS))
    refuse(
      "is not of pp512 and tg128, and llama-dyno would rank it among those",
      "Leave out --format dyno, or bench the default workload.",
    );
}
