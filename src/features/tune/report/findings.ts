/** What a tune found beside its winner's command. */
import { inspect } from "node:util";
import type { EmbeddedOptions } from "../../../engines/embedded/options.ts";
import { changedSettings } from "../../../engines/settings.ts";
import type { Result } from "../../../runs/run.ts";
import type { TuneAlternative, TuneRun } from "../record.ts";
import { wrap } from "../../../report/layout.ts";
import { bestSoFar } from "./verdict.ts";
import { engineLabel, times } from "../../../report/wording.ts";
import { settingsLabel } from "../../../report/settings.ts";

const REASONS: Readonly<Record<TuneAlternative["reason"], string>> = {
  unproven: "but that is not proven",
  "smaller-cache": "but it changes the output, and a gain of 5% is not proven",
  "below-min-kv": "but its cache is smaller than --min-kv allows",
  "tighter-margin": "but it leaves less memory free; try a lower --margin",
};
/** A lead smaller than this is not worth a line. */
const LEAST_NOTABLE_RATIO = 1.02;

export function alternativeSentences(run: TuneRun): string[] {
  return run.alternatives
    .filter((other) => other !== bestSoFar(run) && other.ratio >= LEAST_NOTABLE_RATIO)
    .map(
      (other) =>
        `${difference(run, run.winner, other)} may be ${times(other.ratio)} as fast, ${REASONS[other.reason]}.`,
    );
}

export function optionLines(options: EmbeddedOptions, indent: string): string[] {
  const literal = (value: object): string =>
    inspect(value, { depth: 3, breakLength: Infinity, compact: true });
  const calls = [
    `const llama = await getLlama(${literal(options.getLlama)});`,
    `const model = await llama.loadModel(${literal(options.loadModel).replace("{", "{ modelPath,")});`,
    `const context = await model.createContext(${literal(options.createContext)});`,
  ];
  return calls.flatMap((call) => wrap(call.replaceAll("'", '"'), indent, `${indent}  `));
}

export function difference(
  { engines }: TuneRun,
  from: Pick<Result, "engine" | "settings">,
  to: Pick<Result, "engine" | "settings">,
): string {
  const parts = [
    from.engine !== to.engine && engineLabel(to.engine, engines),
    settingsLabel(to.settings, changedSettings(from.settings, to.settings)),
  ];
  return parts.filter(Boolean).join(", ") || "the same settings, spelled out";
}
