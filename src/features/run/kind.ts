import * as v from "valibot";
import { settingsSchema } from "../../engines/schema.ts";
import { modelHeader } from "../../runs/schema-parts.ts";
import { count, maybeNumber } from "../../system/schema.ts";
import type { RunKind } from "../../runs/kind.ts";

const textRun = v.object({
  ...modelHeader,
  kind: v.literal("run"),
  status: v.literal("done"),
  engine: v.string(),
  /** `null` when the engine was left to choose. */
  settings: v.nullable(settingsSchema),
  ctx: count,
  promptTokens: count,
  genTokens: count,
  pp: maybeNumber,
  tg: maybeNumber,
  loadSeconds: v.number(),
});
/** What `llamatach run` stores. Neither the prompt nor the text is kept. */
export type TextRun = v.InferOutput<typeof textRun>;

export const textKind: RunKind<TextRun> = {
  name: "run",
  schema: textRun,
  timesModel: true,
  listing: ({ promptTokens, genTokens, pp, tg }) => ({
    workload: { promptTokens, genTokens, depth: 0 },
    pp,
    tg,
  }),
};
