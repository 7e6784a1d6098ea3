/** `pick hf:OWNER/REPO`: the fit and speed of every file in a repository, from its header. */
import { distinctWarnings } from "../../../system/events.ts";
import { basename } from "node:path";
import type { Device, Engine, Workload } from "../../../engines/engine.ts";
import { locateOneEngine } from "../engine-id.ts";
import type { Hardware } from "../../../hardware/hardware.ts";
import { addBusyWarning } from "../../../hardware/load.ts";
import { whileMeasuring } from "../../../measure/lock.ts";
import { requestTime } from "../../../measure/objective.ts";
import { fileText } from "../../../measure/quality/text.ts";
import { refuseUnusableRpc, survey } from "../../../measure/survey.ts";
import { type HubModel, readHubModels } from "../../../model/hub/headers.ts";
import { isDownloaded, parseSpec } from "../../../model/hub/resolve.ts";
import { Hyperparameters } from "../../../model/hyperparameters.ts";
import { type MemoryUse, type Model, totalBytes } from "../../../model/model.ts";
import { readWorkload } from "../../../runs/asked-workload.ts";
import { keepRun, newRun } from "../../../runs/save.ts";
import { InputError } from "../../../system/errors.ts";
import { localTarget } from "../../../system/target/local.ts";
import type { Target } from "../../../system/target/target.ts";
import { RoughSearch } from "../../tune/index.ts";
import { newCandidate, type PickCandidate, type PickRun } from "../kind.ts";
import { goalOf, type PickOptions } from "../options.ts";
import { commonWorkload } from "../workload.ts";
import { forecastSpeeds, type Placed } from "./forecast.ts";
import { shortlist } from "./shortlist.ts";

interface Surroundings {
  hardware: Hardware;
  engine: Engine;
  workload: Workload;
}

/** The repository that `models` name as a whole, if any. */
export function repositoryOf(models: readonly string[]): string | null {
  const whole = models.find((one) => one.startsWith("hf:") && parseSpec(one).selector === "");
  if (whole === undefined) return null;
  if (models.length === 1) return parseSpec(whole).repository;
  throw new InputError(
    "bad-usage",
    `${whole} is a whole repository, whose forecasts are not mixed with other files.`,
    `Give it alone, or name its files to download and measure, as in ${whole}:Q4_K_M.`,
  );
}

export async function pickInRepository(
  machine: Target,
  repository: string,
  options: PickOptions,
): Promise<PickRun> {
  const { rpc = [], reference = null } = options;
  const [header, startedMs] = [newRun("pick"), performance.now()];
  const ids = await locateOneEngine(machine, options.engines);
  refuseUnusableRpc(ids, rpc);
  const asked = await readWorkload(options);
  if (options.text !== undefined) await fileText(options.text);
  const { models, readBytes, ...read } = await readHubModels(repository, localTarget, options);
  const { files, groups } = grouped(models);
  commonWorkload(asked, files, true);

  return whileMeasuring(machine, options, async (target) => {
    const { hardware, engines, ...seen } = await survey(target, ids, options);
    const engine = engines[0] as Engine;
    const { workload, ...chosen } = commonWorkload(asked, files, engine.serving !== null);
    const placed = files.flatMap((file) => place(file, { hardware, engine, workload }) ?? []);
    const circumstances = { ...options, engine: engine.facts.id, hardware, workload };
    const { forecasts, ...timed } = await forecastSpeeds(target, placed, circumstances);
    for (const [at, { record }] of placed.entries()) Object.assign(record, forecasts[at]);

    const records = files.map(({ record }) => record);
    const { candidates, base } = withRatios(records, workload);
    const goal = goalOf(options);
    const offered = shortlist(candidates, goal.minSpeed).map(async ({ name, model }) => ({
      name,
      fetchBytes: (await isDownloaded(model.path, localTarget)) ? 0 : model.sizeBytes,
    }));
    const warnings = [read, seen, chosen, timed].flatMap((step) => step.warnings);
    await addBusyWarning(warnings, target, hardware);
    return keepRun<PickRun>({
      ...header,
      status: "done",
      hardware,
      engines: [engine.facts],
      rpc: [...rpc],
      workload,
      text: options.text === undefined ? null : { path: localTarget.resolve(options.text) },
      goal,
      groups,
      candidates,
      base,
      choice: null,
      hub: { repository, readBytes, reference, offered: await Promise.all(offered) },
      seconds: (performance.now() - startedMs) / 1000,
      warnings: distinctWarnings(warnings),
    });
  });
}

interface HubFile {
  name: string;
  model: Model;
  record: PickCandidate;
}

/** By the model's shape, with the largest model and the largest file first. */
function grouped(models: readonly HubModel[]): { files: HubFile[]; groups: PickRun["groups"] } {
  const shapeOf = ({ metadata, summary }: Model): string => {
    const keys = new Hyperparameters(metadata);
    const sizes = [keys.activeLayers, keys.count("embedding_length"), summary.experts];
    return `${summary.architecture} ${sizes.join(" ")}`;
  };
  const all = models.map(({ model }) => model);
  const largestFirst = all.toSorted((a, b) => b.summary.parameters - a.summary.parameters);
  const shapes = [...new Set(largestFirst.map(shapeOf))];
  const names = all.map(({ summary }) => basename(summary.path));
  const distinct = new Set(names).size === names.length;
  const files = models.toReversed().map(({ spec, model }) => {
    const { summary } = model;
    const name = distinct ? basename(summary.path) : summary.path;
    const known = {
      name,
      model: { ...summary, path: spec },
      group: shapes.indexOf(shapeOf(model)),
    };
    return { name, model, record: { ...newCandidate(known), forecast: true } };
  });
  return {
    files: files.sort((a, b) => a.record.group - b.record.group),
    groups: shapes.map((_, at) => ({
      difference: at > 0 ? "another shape of model" : null,
      reference: null,
    })),
  };
}

/** Where `tune` would first put it. Writes that into its record; `null` if it does not fit. */
function place(
  { model, record }: HubFile,
  { hardware, engine, workload }: Surroundings,
): (Placed & { record: PickCandidate }) | null {
  const measureLoss = (): never => {
    throw new TypeError("A placement on paper runs nothing.");
  };
  const search = new RoughSearch(
    { model, hardware, engines: [engine], workload, drafters: [], seed: 0 },
    { now: () => 0, deadline: Infinity, journal: {}, measureLoss },
  );
  const { settings, ...deployment } = search.onPaper();
  const placer = search.context.placer(deployment);
  const layout = placer.layout(settings);
  record.fits =
    workload.ctx <= (model.summary.contextLimit ?? Infinity) &&
    totalBytes(layout.host) <= placer.ramBytes;
  if (!record.fits) return null;

  const plan = placer.plan(settings);
  const devices = placer.deviceNames.slice(0, plan.split.length).map(
    (name, at): Device =>
      engine.facts.devices?.[at] ?? {
        name,
        description: name,
        memoryBytes: null,
        freeBytes: null,
      },
  );
  record.settings = settings;
  record.memory = [
    ...devices.map(({ name, freeBytes }, at) => ({
      name,
      freeBytes,
      ...(layout.devices[at] as MemoryUse),
    })),
    { name: "RAM", freeBytes: null, ...layout.host },
  ];
  return { model, plan, devices, record };
}

/** Of whole requests against the fastest; of generation alone where a prompt's speed is unknown. */
function withRatios(
  candidates: readonly PickCandidate[],
  workload: Workload,
): Pick<PickRun, "candidates" | "base"> {
  const known = candidates.filter(({ tg }) => tg !== null);
  const whole = known.every(({ pp }) => pp !== null);
  const seconds = ({ pp, tg }: PickCandidate): number =>
    requestTime(workload).cost({ pp: (whole && pp) || Infinity, tg: tg ?? NaN });
  const [base] = known.sort((a, b) => seconds(a) - seconds(b));
  const unproven = { low: null, high: null, verdict: "inconclusive" } as const;
  return {
    base: base?.name ?? null,
    candidates: candidates.map((one) => ({
      ...one,
      speed: base && one.tg !== null ? { ratio: seconds(base) / seconds(one), ...unproven } : null,
    })),
  };
}
