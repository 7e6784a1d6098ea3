/** Each cause of a miss in words, and its fix. */
import type { Cause, WatchedRequest } from "../../../measure/load/watched.ts";
import { grouped } from "../../../system/wording.ts";
import type { ServerRecord } from "../kind.ts";

export interface Advice {
  title: string;
  fix: string;
  /** A setting of the server can fix it. */
  tunable?: true;
}

const SERVER: Readonly<Record<string, Advice>> & Partial<Record<Cause, Advice>> = {
  "slot-taken": {
    title: "Another conversation took the slot",
    fix: "Give each conversation a slot or a place in RAM. In llama-server that is -np, -sps and --cache-ram, which tune sets from this traffic.",
    tunable: true,
  },
  "no-checkpoint": {
    title: "The model had no checkpoint to go back to",
    fix: "This model can return only to a saved state. Raise --ctx-checkpoints, or add --swa-full if it has a sliding window. tune tries both.",
    tunable: true,
  },
  "reasoning-dropped": {
    title: "The template dropped earlier reasoning",
    fix: "Start llama-server with --reasoning-preserve, if the template can keep reasoning. Otherwise use a template that keeps it.",
  },
  "context-cut": {
    title: "The server cut the context",
    fix: "Give the server a larger context: -c in llama-server, num_ctx in Ollama.",
  },
  "model-reloaded": {
    title: "The model was loaded again",
    fix: "Keep it loaded: raise OLLAMA_KEEP_ALIVE, llama-swap's ttl or --sleep-idle-seconds, and use one model with one set of options. If the server restarted, read its log.",
  },
  "cache-off": {
    title: "The client turned the cache off",
    fix: 'Leave "cache_prompt": false out of its requests.',
  },
  unexplained: {
    title: "The cause was not found",
    fix: "The prompt was unchanged and no other request came through here. Check that the server's cache is on, that it keeps the model loaded, and that no client goes to it directly.",
    tunable: true,
  },
};

const CLIENT: typeof SERVER = {
  "prefix-changed": {
    title: "The client changed the start of its prompt",
    fix: "Keep what was sent as it is, and put what changes, such as a clock, in the last message.",
  },
  "tools-reordered": {
    title: "The client sent its tools in another order",
    fix: "Send the tools, and the keys of each, in one order, as by sorting them.",
  },
  "reasoning-dropped": {
    title: "The client left out earlier reasoning",
    fix: "Have it send each reply back with its reasoning, to a template that keeps it (--reasoning-preserve).",
  },
  "context-cut": {
    title: "The client cut its history",
    fix: "Give the client and the server a larger context, or have it cut seldom and much. llama-server's --cache-reuse 256 can move what remains.",
  },
};

export function adviceFor(
  { cause, byClient, stamped }: WatchedRequest,
  server: ServerRecord | null,
): Advice {
  const table = byClient ? CLIENT : SERVER;
  // A later release may know more causes.
  const advice = Object.hasOwn(table, cause ?? "") ? table[cause ?? ""] : undefined;
  if (advice && stamped && cause === "prefix-changed")
    return {
      ...advice,
      fix: `${advice.fix} For Claude Code, set CLAUDE_CODE_ATTRIBUTION_HEADER=0.`,
    };
  if (cause !== "unexplained" || server?.cache) return advice ?? { title: cause ?? "", fix: "" };
  const fix = `${advice?.fix} A missing checkpoint looks the same: \`watch --model\` tells if the model needs them.`;
  return { ...(advice as Advice), fix };
}

/** Such as `the system prompt, at character 31`. */
export function placeText({ part, number, offset }: NonNullable<WatchedRequest["where"]>): string {
  if (part === "settings") return "the template's options";
  if (part === "raw") return "the prompt";
  const own = part === "system" && number === 1 ? "the system prompt" : `message ${number}`;
  const name = part === "tools" ? `tool ${number}` : own;
  return offset > 0 && part !== "tools" ? `${name}, at character ${grouped(offset + 1)}` : name;
}
