/** What Ollama does without a word, as one load of the user's own set-up shows it. */
import type { Model } from "../../model/model.ts";
import type { Fault } from "../engine.ts";
import type { Settings } from "../settings.ts";
import type { OllamaLog } from "./log.ts";
import { VARIABLES } from "./spelling.ts";

export interface Seen {
  model: Model;
  settings: Settings;
  log: OllamaLog;
  ctx: number;
  /** By `--ctx`, the Modelfile or the server's variable. */
  wantedCtx: number | undefined;
  variables: Readonly<Record<string, string>>;
}

/** Below this, a document or an agent's prompt does not fit. */
const SMALL_CTX = 8192;

export function faultsOf(seen: Seen): Fault[] {
  return [partialOffload, cutContext, ignoredCache, ignoredSlots].flatMap(
    (rule) => rule(seen) ?? [],
  );
}

function partialOffload({ model, settings: { ngl, slots }, log, ctx }: Seen): Fault | null {
  const layers = model.summary.layers + 1;
  if (log.devices.length === 0 || (ngl >= layers && !log.overflows)) return null;
  const part =
    ngl < layers
      ? `${layers - ngl} of the model's ${layers} layers`
      : "some of the model's experts";
  const each = (slots ?? 1) > 1 ? ` for each of ${slots} requests at once` : "";
  return {
    id: "partial-offload",
    title: "Part of the model runs on the CPU",
    evidence: `Ollama runs ${part} on the CPU, at a context of ${ctx}${each}. If your own Ollama holds a model, that takes GPU memory too: \`ollama ps\` shows it, and \`ollama stop\` frees it.`,
    fix: [
      `Lower num_ctx${each && ` or ${VARIABLES.slots}`}, remove a num_gpu that is too low, or use a smaller quantisation.`,
    ],
  };
}

function cutContext({ model, ctx, wantedCtx }: Seen): Fault | null {
  const limit = model.summary.contextLimit ?? Infinity;
  const title = "Long prompts are cut";
  if (wantedCtx !== undefined) {
    const evidence = `A context of ${wantedCtx} is asked for, and Ollama gives this model ${ctx}. It silently truncates a longer prompt.`;
    return ctx < wantedCtx
      ? {
          id: "context-cut",
          title,
          evidence,
          fix: ["Use a model that was trained for a longer context."],
        }
      : null;
  }
  if (ctx >= Math.min(SMALL_CTX, limit)) return null;
  return {
    id: "small-context",
    title,
    evidence: `Ollama gives this model its default context of ${ctx}, and silently truncates a longer prompt.`,
    fix: [
      "If you send documents or run an agent, raise it in a Modelfile:",
      `  PARAMETER num_ctx ${Math.min(limit, 2 * SMALL_CTX)}`,
    ],
  };
}

function ignoredCache({ log, variables }: Seen): Fault | null {
  const wanted = variables[VARIABLES.ctk]?.toLowerCase();
  if (!wanted || wanted === log.chosen?.ctk) return null;
  return {
    id: "cache-type-ignored",
    title: "The cache's type is ignored",
    evidence: `${VARIABLES.ctk} is ${wanted}, and Ollama runs this model with a cache of ${log.chosen?.ctk}.`,
    fix: [
      "It takes q8_0 and q4_0, for most models, and only with flash attention:",
      `  ${VARIABLES.fa}=1`,
    ],
  };
}

function ignoredSlots({ settings: { slots }, variables }: Seen): Fault | null {
  const wanted = Number(variables[VARIABLES.slots]);
  if (!(wanted > (slots ?? 1))) return null;
  return {
    id: "parallel-ignored",
    title: "Requests take turns",
    evidence: `${VARIABLES.slots} is ${wanted}, and Ollama answers ${slots} at a time with a model of this kind.`,
    fix: ["For several users at once, serve this model with llama-server."],
  };
}
