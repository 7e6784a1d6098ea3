import { randomInt } from "node:crypto";
import { resolve } from "node:path";
import type { Engine } from "../../engines/engine.ts";
import { locateOneEngine } from "./engine-id.ts";
import { whileMeasuring } from "../../measure/lock.ts";
import {
  type DivergenceRequest,
  type Divergences,
  measureDivergence,
} from "../../measure/quality/measure.ts";
import { fileText, workloadText } from "../../measure/quality/text.ts";
import { refuseUnusableRpc, survey } from "../../measure/survey.ts";
import { findDrafters } from "../../model/drafters.ts";
import { readWorkload } from "../../runs/asked-workload.ts";
import { keepRun, newRun } from "../../runs/save.ts";
import { distinctWarnings, type Warning } from "../../system/events.ts";
import { onTarget } from "../../system/target/on-target.ts";
import type { Target } from "../../system/target/target.ts";
import { RoughSearch } from "../tune/index.ts";
import { openFiles } from "./files.ts";
import { groupFiles } from "./groups.ts";
import { pickInRepository, repositoryOf } from "./hub/repository.ts";
import type { PickRun } from "./kind.ts";
import { measureFiles } from "./measure.ts";
import { checkPickOptions, goalOf, type PickOptions } from "./options.ts";
import { commonWorkload } from "./workload.ts";

/**
 * Measures the fit, speed and loss of each file, and chooses one. `models` are files, folders or
 * stores' names. One whole `hf:OWNER/REPO` gives forecasts, and downloads no model.
 */
export async function pick(models: readonly string[], options: PickOptions = {}): Promise<PickRun> {
  checkPickOptions(options);
  const repository = repositoryOf(models);
  return onTarget(options, (target, given) =>
    repository ? pickInRepository(target, repository, given) : pickOn(target, models, given),
  );
}

async function pickOn(
  machine: Target,
  models: readonly string[],
  options: PickOptions,
): Promise<PickRun> {
  const { rpc = [], signal, onEvent, timeoutSeconds } = options;
  const ids = await locateOneEngine(machine, options.engines);
  refuseUnusableRpc(ids, rpc);
  const asked = await readWorkload(options);
  const ownText = options.text === undefined ? null : await fileText(options.text);
  const opened = await openFiles(models, machine, options);
  const { groups, ...grouped } = await groupFiles(opened, machine);
  commonWorkload(asked, opened.files, true);

  return whileMeasuring(machine, options, async (target) => {
    const now = (): number => performance.now() / 1000;
    const [header, started, seed] = [newRun("pick"), now(), randomInt(2 ** 31)];
    const { hardware, engines, ...seen } = await survey(target, ids, options);
    const serves = engines.every(({ serving }) => serving);
    const { workload, texts, ...chosen } = commonWorkload(asked, opened.files, serves);
    const goal = goalOf(options);
    const text = ownText ?? workloadText(texts);
    const measureLoss = (
      request: Omit<DivergenceRequest, "target" | "text">,
    ): Promise<Divergences> => measureDivergence({ ...request, target, text });
    const { warnings, ...found } = await measureFiles({
      groups,
      reference: opened.reference,
      goal,
      workload,
      texts,
      seed,
      say: (message) => onEvent?.({ type: "status", message }),
      async searchOf(model) {
        const nearby = texts ? (await findDrafters(model, target, { signal })).drafters : [];
        const drafters = nearby.map((one) => ({ ...one, file: one.model?.summary.path }));
        return new RoughSearch(
          { model, hardware, engines, workload, texts: texts ?? undefined, drafters, seed },
          { now, deadline: Infinity, journal: {}, signal, timeoutSeconds, measureLoss },
        );
      },
      lossOf: (reference, candidates) =>
        measureLoss({
          engine: engines[0] as Engine,
          reference,
          candidates,
          signal,
          onEvent,
          timeoutSeconds,
          // Ranking files by their loss takes all the text, and only a limit can be settled sooner.
          maxKld: goal.minSpeed === null ? (goal.maxKld ?? undefined) : undefined,
        }),
    });
    const before = [opened, grouped, seen, chosen].flatMap((step) => step.warnings);
    return keepRun<PickRun>({
      ...header,
      status: "done",
      hardware,
      engines: engines.map(({ facts }) => facts),
      rpc: [...rpc],
      text: options.text === undefined ? null : { path: resolve(options.text) },
      goal,
      ...found,
      seconds: now() - started,
      warnings: distinct([...before, ...warnings]),
    });
  });
}

function distinct(warnings: readonly Warning[]): Warning[] {
  return distinctWarnings(warnings);
}
