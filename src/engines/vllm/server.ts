import { randomUUID } from "node:crypto";
import { jsonObject } from "../../system/text-file.ts";
import { byClient } from "../client-clock.ts";
import { wordsOf } from "../command/command.ts";
import type { ChatRequest, Endpoint } from "../endpoint.ts";
import type { Failed } from "../engine.ts";
import { bodyOf, type Connection, send } from "../http.ts";
import { streamChat, streamText } from "../openai/chat-stream.ts";
import type { FlagLaunch } from "../python/engine.ts";
import { replaced } from "../python/flags.ts";
import { type Cause, startServer } from "../python/server.ts";
import { type TextRequest, textEndpoint } from "../text-endpoint.ts";

/** What vLLM chose for itself. */
export interface Choices {
  ctx?: number;
  batch?: number;
  cacheTokens?: number;
}

const CAUSES: readonly Cause[] = [
  [
    /Free memory on device .* on startup is less than [^.(]*[a-z]/,
    "out-of-memory",
    "Another program holds the GPU, such as your own vLLM. Stop it first.",
  ],
  [/To serve at least one request.*/, "out-of-memory"],
  [/No available memory for the cache blocks/, "out-of-memory"],
  [/Model architectures .* are not supported/, "model", "A newer vLLM may have it."],
  [
    /Failed to infer device type/,
    "engine",
    "This build of vLLM finds no GPU that it was made for.",
  ],
  [/(Cannot provide a placement group|World size \(\d+\) is larger).*/, "setting"],
];
/** A new setting may compile the model again, and a cluster takes its time. */
const LEAST_LOAD_MS = 15 * 60_000;
const ENV = {
  VLLM_NO_USAGE_STATS: "1",
  VLLM_CONFIGURE_LOGGING: "1",
  VLLM_LOGGING_LEVEL: "INFO",
} as const;
/** These concern its clients, and a trial has none but us. */
const SERVING_FLAGS = /^--(host|port|uds|api-key|root-path|log-.*|ssl-.*|enable-ssl-refresh)$/;

/** `vocabulary` is as in `TextServer`. */
export async function startVllm(
  { target, command, limits }: Omit<FlagLaunch, "settings">,
  vocabulary: object,
): Promise<(Endpoint & { choices: Choices }) | Failed> {
  const choices: Choices = {};
  // It takes the place of VLLM_API_KEY too.
  const key = randomUUID();
  const own = ["--api-key", key, "--enable-prompt-tokens-details"];
  let model: string | undefined;
  const isReady = async (connection: Connection): Promise<boolean> => {
    const answer = await send({ ...connection, key }, "/models")
      .then(bodyOf)
      .catch(() => "");
    const [card] = (jsonObject(answer)?.data ?? []) as { id?: string; max_model_len?: number }[];
    if (card?.max_model_len) choices.ctx = card.max_model_len;
    return (model = card?.id) !== undefined;
  };
  const onLog = (line: string): void => {
    const batch = /enabled with max_num_batched_tokens=(\d{1,15})\b/.exec(line)?.[1];
    // GPU KV cache size: 643,232 tokens
    const tokens = /KV cache size: (\d[\d,]{0,15}) tokens/.exec(line)?.[1];
    if (batch) choices.batch ??= Number(batch);
    if (tokens) choices.cacheTokens ??= Number(tokens.replaceAll(",", ""));
  };
  const server = await startServer({
    target,
    argv: [...wordsOf(replaced(command, SERVING_FLAGS)), ...own],
    env: ENV,
    limits: { ...limits, loadTimeoutMs: Math.max(limits.loadTimeoutMs, LEAST_LOAD_MS) },
    causes: CAUSES,
    isReady,
    onLog,
  });
  if ("failure" in server) return server;
  const connection = { ...server.connection, key, model };
  const endpoint = textEndpoint({
    ...server,
    vocabulary,
    chat: async (request) => byClient(await streamChat(connection, spelt(request))),
    continueText: async (request) => byClient(await streamText(connection, spelt(request))),
  });
  return { ...endpoint, choices };
}

/** Past its end a model writes marks, which would come as chunks with no text to be timed by. */
function spelt<Asked extends ChatRequest | TextRequest>(request: Asked): Asked {
  const { repeat_penalty: repetition_penalty, ...sampling } = request.sampling;
  const marks = request.ignoreEnd && { skip_special_tokens: false };
  return { ...request, sampling: { repetition_penalty, ...sampling, ...marks } };
}
