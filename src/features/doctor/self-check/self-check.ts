import * as v from "valibot";
import { familyOf } from "../../../engines/all.ts";
import type { Engine } from "../../../engines/engine.ts";
import { installHint } from "../../../engines/install-hint.ts";
import { inspectBuild } from "../../../engines/llama/build.ts";
import { llamaEngine } from "../../../engines/llama/engine.ts";
import { llama } from "../../../engines/llama/index.ts";
import { installedEngines, locateEngines } from "../../../engines/locate.ts";
import { detectHardware } from "../../../hardware/detect.ts";
import type { Hardware } from "../../../hardware/hardware.ts";
import { whileMeasuring } from "../../../measure/lock.ts";
import type { MeasuringOptions } from "../../../measure/options.ts";
import type { Model } from "../../../model/model.ts";
import { resolveModel } from "../../../model/resolve.ts";
import { anonymise } from "../../../runs/redact/redact.ts";
import { checkRpc, checkSeconds } from "../../../system/checks.ts";
import { InputError } from "../../../system/errors.ts";
import { localTarget } from "../../../system/target/local.ts";
import { onTarget } from "../../../system/target/on-target.ts";
import type { Target } from "../../../system/target/target.ts";
import { jsonObject, readText } from "../../../system/text-file.ts";
import { MIB } from "../../../system/units.ts";
import { VERSION } from "../../../system/version.ts";
import { FILE_NAMES, headerOf, pathIn, writeModels } from "./models.ts";
import { recordTrials } from "./record.ts";
import { redactRecording } from "./redact.ts";
import { replayRecording } from "./replay.ts";
import { type SelfCheck, selfCheckSchema } from "./schema.ts";
import { taping } from "./tape.ts";
import { withScratch } from "../../../system/target/scratch.ts";
import { buildLabel } from "../../../report/wording.ts";

const MAX_FILE_BYTES = 32 * MIB;

/**
 * Holds our parsers and estimates against a build of llama.cpp, on models that it writes and on the
 * one named. A `.json` in its place is an earlier self-check, which is judged again.
 */
export async function selfCheck(
  subject: string | null = null,
  options: MeasuringOptions = {},
): Promise<SelfCheck> {
  checkSeconds("--timeout", options.timeoutSeconds);
  checkRpc(options.rpc);
  if (subject?.toLowerCase().endsWith(".json")) {
    const earlier = await readSelfCheck(subject);
    return { ...earlier, checks: await replayRecording(earlier.recording) };
  }
  return onTarget(options, async (target, given) => {
    const id = await buildToCheck(target, given.engines ?? []);
    const own = subject === null ? null : (await resolveModel(subject, target, given)).model;
    return whileMeasuring(target, given, (locked) => checkBuild(locked, id, own, given));
  });
}

async function readSelfCheck(path: string): Promise<SelfCheck> {
  const refuse = (cause: string): InputError =>
    new InputError(
      "self-check-unreadable",
      `${path} cannot be read as a self-check. ${cause}`,
      "Give a file that `llamatach doctor --self-check` wrote.",
    );
  const json = jsonObject(await readText(path, MAX_FILE_BYTES, refuse));
  const read = v.safeParse(selfCheckSchema, json, { abortEarly: true });
  if (read.success) return read.output;
  throw refuse(
    json ? `Its ${v.getDotPath(read.issues[0])} is missing or wrong.` : "It is not a JSON object.",
  );
}

async function buildToCheck(target: Target, named: readonly string[]): Promise<string> {
  const ids = await (named.length > 0 ? locateEngines(target, named) : installedEngines(target));
  const [id] = ids;
  if (named.length > 1)
    throw new InputError("bad-option", "A self-check is of one engine.", "Run it once for each.");
  if (id !== undefined && familyOf(id) === llama) return id;
  const message = "A self-check needs llama.cpp's llama-bench and llama-server.";
  throw new InputError(
    "engine-missing",
    message,
    `Give --engine their folder. ${await installHint(target)}`,
  );
}

async function checkBuild(
  target: Target,
  id: string,
  own: Model | null,
  options: MeasuringOptions,
): Promise<SelfCheck> {
  const { signal, onEvent, timeoutSeconds } = options;
  const rpc = [...(options.rpc ?? [])];
  onEvent?.({ type: "status", message: "Looking at the machine and the engine" });
  const { target: noting, tape } = await taping(target);
  const { hardware } = await detectHardware(noting, signal);
  const build = await inspectBuild(
    noting,
    id,
    rpc,
    () => Promise.resolve(hardware.cpu.simd),
    signal,
  );
  if (!build.facts.server || !build.hasBench) {
    const message = `A self-check needs both llama-bench and llama-server, and ${id} has no working partner beside it.`;
    throw new InputError("engine-missing", message, "Build or install both.");
  }
  const engine = llamaEngine(target, build, hardware.cpu);
  return withScratch(target, async (folder) => {
    const models = await modelsIn(target, folder);
    if (own) models.set("your model", own);
    const trials = await recordTrials({
      target,
      engine,
      hardware,
      models,
      folder,
      timeoutSeconds,
      signal,
      onEvent,
    });
    const headers = Object.fromEntries([...models].map(([name, model]) => [name, headerOf(model)]));
    const paths = own?.shards.map(({ path }) => path) ?? [];
    const recording = redactRecording(
      { tape, rpc, models: headers, ...trials },
      paths,
      hardware.system.target,
    );
    const { warnings } = anonymise({ warnings: build.warnings });
    const checks = await replayRecording(recording);
    return {
      format: 1,
      kind: "self-check",
      version: VERSION,
      subject: subjectOf(engine, hardware),
      checks,
      warnings,
      recording,
    };
  });
}

async function modelsIn(target: Target, folder: string): Promise<Map<string, Model>> {
  const here = target.remote && (await localTarget.scratch());
  try {
    await writeModels(here?.path ?? folder);
    if (here)
      for (const name of FILE_NAMES)
        await target.copy(pathIn(here.path, name), pathIn(folder, name));
  } finally {
    await here?.release();
  }
  const models = new Map<string, Model>();
  for (const name of ["dense", "experts"] as const)
    models.set(name, (await resolveModel(pathIn(folder, name), target, {})).model);
  return models;
}

function subjectOf({ facts }: Engine, { cpu, system }: Hardware): string {
  // An RPC server's description is its address.
  const devices = (facts.devices ?? []).map(({ name, description }) =>
    name.startsWith("RPC") ? name : description,
  );
  return `${buildLabel(facts)} on ${system.platform}, with ${[...devices, cpu.name ?? cpu.arch].join(" and ")}`;
}
