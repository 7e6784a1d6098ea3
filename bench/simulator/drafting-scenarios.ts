import type { Drafter } from "../../src/engines/drafting.ts";
import { builtInTexts, type TextName } from "../../src/measure/text/built-in.ts";
import type { Prompt, Texts } from "../../src/measure/text/prompt.ts";
import type { Model } from "../../src/model/model.ts";
import { DRAFTING } from "./builds.ts";
import type { ModelName } from "./models.ts";
import { card } from "./rig.ts";
import { desktop, SCENARIOS, type Scenario } from "./scenarios.ts";
import type { SimulationOptions } from "./simulation.ts";

export interface DraftingScenario extends Scenario {
  text: TextName | "fiction";
  /** A small model, or else the heads in the model's file. See `SimulatedDrafter`. */
  drafter?: { model?: ModelName; weakness: number };
  /** How the user's own command runs that drafter. */
  own?: Omit<Drafter, "kind" | "file">;
}

/** Heads are trained for the next token, and fed their own guesses after it. */
const FADING = { heads: 0.3, small: 0 } as const;
const SMALL = { model: "dense-1b", weakness: 1 } as const;
const FAST = SCENARIOS["everything-fits"];
const large = (gib: number): Scenario => ({
  model: "dense-32b",
  rig: desktop([card("CUDA0", gib, 750, 70)]),
  ctx: 4096,
});

export const DRAFTING_SCENARIOS = {
  "code-fits": { ...FAST, text: "code" },
  "mtp-mixed": { ...large(24), model: "dense-32b-mtp", text: "mixed", drafter: { weakness: 0.7 } },
  "small-model-chat": { ...large(24), text: "chat", drafter: SMALL },
  "small-model-code": { ...large(24), text: "code", drafter: SMALL },
  "drafter-barely-fits": { ...large(20.5), text: "mixed", drafter: SMALL },
  "drafter-costs-layers": { ...large(20), text: "mixed", drafter: SMALL },
  "half-offloaded": { ...large(12), text: "code", drafter: SMALL },
  "experts-on-cpu": {
    ...SCENARIOS["moe-long-prompts"],
    ctx: 4096,
    text: "chat",
    drafter: { ...SMALL, weakness: 1.5 },
  },
  "harmful-drafter": {
    ...FAST,
    text: "mixed",
    drafter: { ...SMALL, weakness: 8 },
    own: { length: 16 },
  },
} satisfies Record<string, DraftingScenario>;

/** No n-gram drafter gains on it, and the small model at its best just fails to. */
export const NEUTRAL: DraftingScenario = {
  ...FAST,
  text: "fiction",
  drafter: { ...SMALL, weakness: 2.1 },
};

/** What `simulate` needs beside the scenario and its model. */
export async function draftingOptions(
  { text, drafter, own }: DraftingScenario,
  open: (name: ModelName) => Promise<Model>,
): Promise<SimulationOptions> {
  const options = { build: DRAFTING, texts: text === "fiction" ? fiction() : builtInTexts(text) };
  if (!drafter) return options;
  const model = drafter.model ? await open(drafter.model) : null;
  const kind = model ? "draft-simple" : "draft-mtp";
  const { weakness } = drafter;
  return {
    ...options,
    drafters: [{ kind, model, weakness, fading: FADING[model ? "small" : "heads"] }],
    ...(own && {
      given: { drafting: [{ kind, ...(model && { file: model.summary.path }), ...own }] },
    }),
  };
}

/** The prompts of `chat`, answered in another manner. */
function fiction(): Texts {
  const renamed = (prompt: Prompt): Prompt => ({ ...prompt, kind: "fiction", shorter: undefined });
  const { id, search, rounds, warnings } = builtInTexts("chat");
  return {
    id,
    search: search.map(renamed),
    rounds: rounds.map((one) => one.map(renamed)),
    warnings,
  };
}
