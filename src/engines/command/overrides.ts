/** Reads where a command puts single tensors. */
import { expertLayers } from "../../model/memory.ts";
import type { Model } from "../../model/model.ts";
import {
  CPU_BUFFER,
  EXPERTS_PATTERN,
  FEED_FORWARD_PATTERN,
  firstLayersOnCpu,
  overrideRule,
  parseOverrides,
} from "../../model/overrides.ts";
import { isIk, type ServerDialect } from "../llama/dialect.ts";
import { ON } from "../llama/flag.ts";
import type { Settings } from "../settings.ts";
import { type Environment, liveVariables, type ServerCommand } from "./command.ts";
import { FLAGS } from "./flags.ts";

const PLACING = ["overrides", "allExperts", "ncmoe", "ncffn"] as const;

type Placed = Partial<Pick<Settings, "ncmoe" | "ncffn" | "overrides">>;

/**
 * What to put in place of the counts that were read. In the server the first rule that matches holds,
 * whichever flag gave it, while our overrides beat the counts. So a count that comes before a rule
 * for a device becomes a rule too.
 */
export function readOverrides(
  command: ServerCommand,
  env: Environment,
  model: Model,
  { ncmoe = 0, ncffn }: Placed,
  server: ServerDialect | undefined,
): { placed: Placed; understood: boolean } {
  const live = liveVariables(command, env);
  // The server reads its variables first, in this order.
  const given = [
    ...PLACING.map((name) => ({ name, value: live[FLAGS[name].variable ?? ""] })).filter(
      ({ value }) => value,
    ),
    ...command.options.map(({ name, words }) => ({ name, value: words[1] ?? "on" })),
  ];
  const lastForDevice = given.findLastIndex(
    ({ name, value = "" }) => name === "overrides" && /=(?!CPU(,|$))/.test(value),
  );
  const placed: Placed = {};
  const rules = given.map(({ name, value = "" }, at) => {
    if (name === "overrides") return value;
    const count = name === "allExperts" && ON.test(value) ? model.summary.layers : Number(value);
    const early = at < lastForDevice && !(server && isIk(server.flags));
    if (!early || !(Number.isInteger(count) && count > 0) || !PLACING.some((one) => one === name))
      return undefined;
    if (name === "ncffn" && count >= (ncffn ?? 0)) placed.ncffn = null;
    if (name !== "ncffn" && count >= ncmoe) placed.ncmoe = 0;
    const pattern = name === "ncffn" ? FEED_FORWARD_PATTERN : EXPERTS_PATTERN;
    return firstLayersOnCpu(Math.min(count, model.summary.layers), pattern);
  });
  // ik_llama.cpp takes the last layers that have experts, after every rule.
  if (server && isIk(server.flags) && ncmoe > 0 && ncmoe < model.summary.layers) {
    placed.ncmoe = 0;
    rules.push(overrideRule(expertLayers(model).slice(-ncmoe), EXPERTS_PATTERN, CPU_BUFFER));
  }
  const overrides = rules.filter(Boolean).join(",");
  return {
    placed: overrides ? { ...placed, overrides } : {},
    understood: parseOverrides(overrides) !== null,
  };
}
