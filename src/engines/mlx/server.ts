import { resolveModel } from "../../model/resolve.ts";
import { LlamatachError } from "../../system/errors.ts";
import { formatBytes } from "../../system/units.ts";
import { byClient } from "../client-clock.ts";
import { wordsOf } from "../command/command.ts";
import { type ChatRequest, type ChatTrace, type Endpoint, generationSpeed } from "../endpoint.ts";
import { type Failed, failure } from "../engine.ts";
import { type Connection } from "../http.ts";
import { streamChat, streamText } from "../openai/chat-stream.ts";
import type { FlagLaunch } from "../python/engine.ts";
import { replaced } from "../python/flags.ts";
import { type Cause, startServer } from "../python/server.ts";
import { type TextRequest, textEndpoint } from "../text-endpoint.ts";
import { USUAL } from "./flags.ts";
import { type Demand, neededBytes } from "./memory.ts";

/** What every launch on one model shares. */
export interface Room extends Pick<Demand, "models" | "onGpu" | "caches"> {
  ctx: number;
  allowedBytes: number;
}

const CAUSES: readonly Cause[] = [
  [/Model type \S+ not supported/, "model", "A newer mlx-lm may have it."],
  [
    /(Missing|Received) \d+ parameters( not in model)?/,
    "model",
    "mlx-lm cannot read these weights.",
  ],
  [/Speculative decoding requires.*/, "setting"],
  [/\[(metal::malloc|METAL)\].*/, "out-of-memory"],
];
/** Far below any logit, and within what 16 bits hold. */
const NEVER = -10_000;

export async function startMlx(launch: FlagLaunch, room: Room): Promise<Endpoint | Failed> {
  const { target, command, settings, limits } = launch;
  const models = [...room.models];
  for (const { file = "" } of settings.drafting ?? []) {
    try {
      models.push((await resolveModel(file, target, { asFolder: "first" })).model);
    } catch (error) {
      if (!(error instanceof LlamatachError)) throw error;
      return failure("setting", error.message);
    }
  }
  const shortage = (tokens: number, requests: number): string | null => {
    const needed = neededBytes({ ...room, models, step: settings.ubatch, tokens, requests });
    if (needed <= room.allowedBytes) return null;
    return `It was not tried, for fear of running out of memory: it may need ${formatBytes(needed)}, and ${formatBytes(room.allowedBytes)} can be had.`;
  };
  const tooLarge = shortage(room.ctx, 1);
  if (tooLarge) return failure("out-of-memory", tooLarge);

  const argv = wordsOf(replaced(command, /^--(host|port|log-level)$/));
  const server = await startServer({ target, argv, limits, causes: CAUSES, isReady });
  if ("failure" in server) return server;

  const ends = room.models[0]?.metadata.get("tokenizer.end_tokens");
  const logit_bias = Object.fromEntries((Array.isArray(ends) ? ends : []).map((id) => [id, NEVER]));
  let [requests, longest, lastSpeed] = [0, 0, Infinity];
  const ask = async <Asked extends ChatRequest | TextRequest>(
    send: (connection: Connection, request: Asked) => Promise<ChatTrace>,
    request: Asked,
  ): Promise<ChatTrace> => {
    const { maxTokens, ignoreEnd, sampling } = request;
    const text = "prompt" in request ? request.prompt : [request.messages, request.tools];
    // No token is shorter than a byte.
    const tokens = Math.min(room.ctx, Buffer.byteLength(JSON.stringify(text)) + maxTokens);
    longest = Math.max(longest, tokens);
    const lacking = shortage(longest, Math.min(requests + 1, settings.slots ?? USUAL.slots));
    if (lacking) throw new Error(lacking);
    // A seed turns batching off. Only text that is to be read again, as by `run`, keeps one.
    const keepsSeed = "prompt" in request && !ignoreEnd && Number(sampling.temperature) > 0;
    const own = { ...(!keepsSeed && { seed: undefined }), ...(ignoreEnd && { logit_bias }) };
    requests++;
    const trace = await send(server.connection, { ...request, sampling: { ...sampling, ...own } });
    requests--;
    // It holds a tool call back until its end, and has no clock that says when it began.
    const isHeld = 2 * trace.chunkMs.length < trace.outputTokens;
    const guessed = Math.max(trace.generationSeconds, (trace.outputTokens - 1) / lastSpeed);
    const timed = byClient(isHeld ? { ...trace, generationSeconds: guessed } : trace);
    if (!isHeld) lastSpeed = generationSpeed(timed) ?? lastSpeed;
    return timed;
  };
  return textEndpoint({
    ...server,
    vocabulary: room,
    chat: (request) => ask(streamChat, request),
    continueText: avoidingWholeHits((request) => ask(streamText, request)),
  });
}

type Continuation = (request: TextRequest) => Promise<ChatTrace>;

/** 0.32.2 dies of a prompt that is just an earlier one with its reply, so such a one gets another word. */
function avoidingWholeHits(ask: Continuation): Continuation {
  const answered = new Set<string>();
  // It leaves out the space that a reply starts with.
  const key = (text: string): string => text.replace(/\s/g, "");
  return async ({ prompt, ...rest }) => {
    let sent = prompt;
    while (answered.has(key(sent))) sent += " the";
    const trace = await ask({ ...rest, prompt: sent });
    answered.add(key(sent + trace.text));
    return trace;
  };
}

/** It listens before it has loaded, and goes on listening if that fails. */
async function isReady(connection: Connection): Promise<boolean> {
  const request = { prompt: "0", maxTokens: 1, ignoreEnd: false, sampling: {} };
  const { failure: failed } = await streamText(connection, request);
  if (failed && failed.kind !== "dropped") throw new Error(failed.message);
  return !failed;
}
