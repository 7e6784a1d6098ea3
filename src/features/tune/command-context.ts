/** The model and the context of a user's llama-server command. */

import { InputError, WorkError } from "../../system/errors.ts";
import { type Environment, type ServerCommand, valueOf } from "../../engines/command/command.ts";
import { slotsOf } from "../../engines/command/demands.ts";
import { type CommandPlan, trialArgv } from "../../engines/command/engine.ts";
import { startServer } from "../../engines/llama/server.ts";
import { commandFails } from "./search/start.ts";
import type { Model } from "../../model/model.ts";
import { resolveModel } from "../../model/resolve.ts";
import type { Target } from "../../system/target/target.ts";
import { loadTimeoutMs } from "../../measure/pace.ts";
import type { TuneOptions } from "./options.ts";

/** `null` for a model that the server fetches itself. */
export async function namedModel(
  command: ServerCommand,
  env: Environment,
  target: Target,
): Promise<Model | null> {
  const path = valueOf(command, env, "model");
  const fetched = /^(-mu|--model-url|-dr|--docker-repo|--.*-default)$/;
  if (
    valueOf(command, env, "hubModel") ||
    command.options.some(({ spelling }) => fetched.test(spelling))
  )
    return null;
  if (path !== undefined) return (await resolveModel(target.resolve(path), target, {})).model;
  const fix = "Add -m MODEL.gguf. For a router, tune the command of one of its models.";
  throw new InputError("command-has-no-model", "The command names no model.", fix);
}

/** Where the command leaves its model's file or its context to the server, one start asks it. */
export async function learnContext(
  { target, build, command, env }: Pick<CommandPlan, "target" | "build" | "command" | "env">,
  named: Model | null,
  { timeoutSeconds, signal, onEvent }: TuneOptions,
): Promise<{ model: Model; ctx: number; slots: number; slotCtx: number }> {
  const { slots, shared } = slotsOf(command, env, build.server);
  const parts = shared ? 1 : slots;
  const ctx = Number(valueOf(command, env, "ctx"));
  // Only some builds cap a slot at the model's own limit.
  const withinLimit = ctx / parts <= (named?.summary.contextLimit ?? Infinity);
  if (named && ctx > 0 && withinLimit)
    return { model: named, ctx, slots, slotCtx: Math.floor(ctx / parts) };

  onEvent?.({
    type: "status",
    message: `Starting the command once, to learn its ${named ? "context" : "model"}`,
  });
  const loadMs = named ? loadTimeoutMs(named, timeoutSeconds) : (timeoutSeconds ?? Infinity) * 1000;
  const limits = { loadTimeoutMs: loadMs, signal };
  const server = await startServer({
    target,
    argv: trialArgv(command, build),
    dialect: build.server,
    limits,
  });
  if ("failure" in server) throw commandFails(server.failure);
  const answer = await server
    .within(loadMs, () => server.client.properties())
    .finally(() => server.stop());
  if ("failure" in answer) throw commandFails(answer.failure);
  const told = answer.value;
  if (!told.slotCtx || !(named || told.modelPath)) {
    throw new WorkError(
      "command-unclear",
      "The server does not say which model and context it has.",
      "Give it -m and -c.",
    );
  }
  const model =
    named ?? (await resolveModel(target.resolve(told.modelPath ?? ""), target, {})).model;
  return { model, ctx: ctx > 0 ? ctx : told.slotCtx * parts, slots, slotCtx: told.slotCtx };
}
