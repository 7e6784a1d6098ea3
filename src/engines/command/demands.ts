/** What a command asks of the memory, beyond its model and its settings. */
import { estimateMemory } from "../../model/memory.ts";
import { totalBytes } from "../../model/model.ts";
import { resolveModel } from "../../model/resolve.ts";
import type { Target } from "../../system/target/target.ts";
import type { ServerDialect } from "../llama/dialect.ts";
import { SERVER_DEFAULTS } from "../settings.ts";
import { type Environment, type ServerCommand, valueOf } from "./command.ts";

/** `shared` slots each see the whole context; otherwise each has its own part. */
export function slotsOf(
  command: ServerCommand,
  env: Environment,
  dialect: ServerDialect,
): { slots: number; shared: boolean } {
  const given = Number(valueOf(command, env, "slots"));
  if (!(given > 0)) return { slots: dialect.slots, shared: true };
  return {
    slots: given,
    shared: /^(on|true|1|enabled)$/.test(valueOf(command, env, "unifiedCache") ?? ""),
  };
}

/**
 * The projector's file and the draft model with its cache, which both go to the first device. A
 * file that cannot be read counts for nothing: the server will refuse it, with its own reason.
 */
export async function reservedBytes(
  target: Target,
  command: ServerCommand,
  env: Environment,
  ctx: number,
): Promise<number> {
  const [projector, draft] = [valueOf(command, env, "projector"), valueOf(command, env, "draft")];
  const offloaded =
    projector !== undefined && valueOf(command, env, "projectorOnCpu") === undefined;
  const [file] = offloaded ? await target.stat([target.resolve(projector)]).catch(() => []) : [];
  const opened =
    draft === undefined
      ? null
      : await resolveModel(target.resolve(draft), target, {}).catch(() => null);
  if (!opened) return file?.sizeBytes ?? 0;
  const ngl = opened.model.summary.layers + 1;
  const plan = { ...SERVER_DEFAULTS, ctx, ngl, split: [1], outputFirst: true, slots: 1 };
  const [use] = estimateMemory(opened.model, plan).devices;
  return (file?.sizeBytes ?? 0) + (use ? totalBytes(use) : 0);
}
