/** Prepares `tune -- COMMAND`: the model, the build and the context all come from the command. */

import { InputError, WorkError } from "../../system/errors.ts";
import { MIB } from "../../system/units.ts";
import { buildWarnings } from "../../engines/build-warnings.ts";
import { checkFlags } from "../../engines/command/checks.ts";
import {
  environmentOf,
  parseCommand,
  type ServerCommand,
  valueOf,
  withFlag,
  wordsOf,
} from "../../engines/command/command.ts";
import { reservedBytes } from "../../engines/command/demands.ts";
import { type CommandPlan, commandEngine } from "../../engines/command/engine.ts";
import { readGiven, writeSettings } from "../../engines/command/given.ts";
import { locateServer } from "../../engines/command/locate.ts";
import { hideSecretValues } from "../../system/secrets.ts";
import { allowedCpus, trialTarget } from "../../engines/command/trial-target.ts";
import { editWarnings, keptFlagWarnings } from "../../engines/command/warnings.ts";
import type { Build } from "../../engines/llama/build.ts";
import { llamaEngine } from "../../engines/llama/engine.ts";
import { changedSettings } from "../../engines/compare-settings.ts";
import { llama } from "../../engines/llama/index.ts";
import { inspectEngine, watchingFiles } from "../../engines/open.ts";
import type { Settings } from "../../engines/settings.ts";
import type { Cpu } from "../../hardware/hardware.ts";
import type { Model } from "../../model/model.ts";
import { withStatCache } from "../../system/target/stat-cache.ts";
import type { Target } from "../../system/target/target.ts";
import { typedWords } from "../../system/target/command-words.ts";
import { withPins } from "./search/pins.ts";
import { readWorkload, settleWorkload } from "../../runs/asked-workload.ts";
import { checkSettings } from "../../measure/asked-settings.ts";
import { surveyMachine } from "../../measure/survey.ts";
import { learnContext, namedModel } from "./command-context.ts";
import type { OpenTask } from "./model-task.ts";
import type { TuneOptions } from "./options.ts";
import { checkPinsFit, resolvePins } from "./check-pins.ts";

export async function commandTask(
  argv: readonly string[],
  local: Target,
  options: TuneOptions,
): Promise<OpenTask> {
  const { signal } = options;
  if (options.engines?.length || options.rpc?.length) {
    const message = "A command names its own build and RPC servers.";
    throw new InputError("bad-option", message, "Leave --engine and --rpc out.");
  }
  if (options.copyModel) {
    const message =
      "A command names its model as on the target, so --copy-model does not go with it.";
    const fix =
      "Send the model with `llamatach info MODEL --copy-model --target ...`, and give -m the path that it shows.";
    throw new InputError("bad-option", message, fix);
  }
  // One word alone is a whole line, whose ~ is read with its quotes.
  const original = parseCommand(argv.length > 1 ? typedWords(local, argv) : argv, local.homeFolder);
  const env = environmentOf(original, local.env);
  const naming = namedModel(original, env, local);
  // It is read meanwhile, and its error waits its turn.
  naming.catch(() => {});
  const located = await locateServer(withStatCache(local), original);
  await checkFlags(local, original);
  checkSettings(options.pins ?? {}, []);
  const asked = await readWorkload(options);
  const named = await naming;

  return async (locked) => {
    const target = trialTarget(locked, original);
    const { hardware, warnings } = await surveyMachine(locked, options);
    const cpu = await confined(hardware.cpu, original, target, signal);
    const rpc = valueOf(original, env, "rpc")?.split(",") ?? [];
    const opened = await inspectEngine(llama, target, located.id, {
      cpu,
      cached: false,
      rpc,
      signal,
    });
    const build = withServerAt(located.server, opened.build);
    const sized =
      options.ctx === undefined
        ? original
        : withFlag(original, ["ctx"], ["-c", String(options.ctx)]);
    const { model, ...context } = await learnContext(
      { target, build, command: sized, env },
      named,
      options,
    );

    const plain = llamaEngine(target, build, cpu);
    const pins = resolvePins(options.pins ?? {}, [plain], model, cpu);
    const own = readGiven(sized, env, model, cpu.logicalCpus).settings;
    // The server chooses these three itself, so only a flag can pin them.
    const now = {
      ...plain.defaults(model),
      ngl: undefined,
      fa: undefined,
      threads: undefined,
      ...own,
    };
    const pinned = withPins({ ...plain.defaults(model), ...own }, pins);
    const changed = changedSettings(now, pinned).filter((name) => name in pins || name === "batch");
    checkPinsFit(own, pins, model);
    const command = writeSettings(sized, env, pinned, changed, build.server);
    const given = readGiven(command, env, model, cpu.logicalCpus);
    const plan: CommandPlan = { target, build, command, env, given, ...context, cpu };
    const engine = watchingFiles(commandEngine(plan), target, opened.stamp);

    const ctx = Math.min(context.slotCtx, model.summary.contextLimit ?? Infinity);
    const ctxName =
      context.slotCtx < context.ctx && context.slots > 1
        ? `one of ${context.slots} slots`
        : "the context";
    const chosen = settleWorkload({ ...asked, ctx }, model, { serves: true, tunes: true, ctxName });
    const marginMiB = Number.parseInt(valueOf(command, env, "fitTarget") ?? "", 10);
    return {
      model,
      hardware: { ...hardware, cpu },
      engines: [engine],
      stamps: [opened.stamp],
      rpc,
      workload: { ...chosen.workload, ctx: context.ctx },
      texts: chosen.texts,
      pins: { ...heldSettings(plan, engine.defaults(model), model), ...pins },
      command: {
        argv: hideSecretValues(wordsOf(original)),
        directory: local.resolve("."),
        slotCtx: context.slotCtx,
      },
      given: { ...given.settings, drafting: engine.defaults(model).drafting ?? null },
      reservedBytes: await reservedBytes(target, command, env),
      marginBytes: marginMiB >= 0 ? marginMiB * MIB : null,
      warnings: [
        ...chosen.warnings,
        ...warnings,
        ...build.warnings,
        ...buildWarnings(build.facts, hardware.gpus),
        ...keptFlagWarnings(plan),
        ...editWarnings(original, command),
      ],
    };
  };
}

async function confined(
  cpu: Cpu,
  { wrapper }: ServerCommand,
  target: Target,
  signal?: AbortSignal,
): Promise<Cpu> {
  const allowed = wrapper.length > 0 ? await allowedCpus(target, signal) : null;
  return allowed && allowed < cpu.usableThreads
    ? { ...cpu, usableThreads: allowed, limitedBy: "affinity" }
    : cpu;
}

function withServerAt(server: string, build: Build): Build {
  if (build.facts.server) return { ...build, facts: { ...build.facts, server } };
  const reason = build.warnings[0]?.message ?? `${server} does not run.`;
  throw new WorkError("command-does-not-start", reason, "Reinstall that build.");
}

function heldSettings(
  { given, build }: CommandPlan,
  defaults: Settings,
  model: Model,
): Partial<Settings> {
  // --fit leaves a command that places tensors by hand alone, and then every layer is offloaded.
  const ngl = given.settings.ngl ?? (build.server.fits ? model.summary.layers + 1 : 0);
  const settings = { ...defaults, ngl };
  return Object.fromEntries(
    given.held.flatMap(({ names }) => names.map((name) => [name, settings[name]])),
  );
}
