/** What `mix` stores. */
import * as v from "valibot";
import { mixSchema } from "./shares/shares.ts";
import * as part from "../../runs/schema-parts.ts";
import { maybeNumber, maybeText, texts } from "../../system/schema.ts";
import type { RunKind } from "../../runs/kind.ts";

export { mixSchema } from "./shares/shares.ts";

const mixRun = v.object({
  ...part.studyHeader,
  kind: v.literal("mix"),
  ...mixSchema.entries,
  /** The names given to `--function`. Empty for the whole program. */
  only: texts,
  /** The id of the stored profile that it was made from. */
  profile: maybeText,
  /** Of generation, in the run that was sampled or counted. Never under emulation. */
  tokensPerSecond: maybeNumber,
});
export type MixRun = v.InferOutput<typeof mixRun>;

export const mixKind: RunKind<MixRun> = { name: "mix", schema: mixRun };
