/** What a workload sends. Fixed lengths of random tokens are one conversation of two turns. */
import type { Endpoint } from "../engines/endpoint.ts";
import type { Probe, Workload } from "../engines/engine.ts";
import type { RequestTokens } from "../engines/request-tokens.ts";
import type { Conversation } from "./driver.ts";

const STEADY = { least: 1, most: 5 } as const;

export function conversationsOf(workload: Workload, tokens: RequestTokens): Conversation[] {
  const { promptTokens, genTokens, depth } = workload;
  return [
    {
      history: tokens.history(depth),
      turns: [
        {
          phase: "generation",
          request: () => tokens.request("generation", genTokens, depth),
          repeats: STEADY,
        },
        {
          phase: "prompt",
          request: () => tokens.request("prompt", promptTokens, depth),
          repeats: STEADY,
        },
      ],
    },
  ];
}

export function probeConversation(probe: Probe, tokens: RequestTokens): Conversation {
  const { phase, depth, repeats } = probe;
  const request = (): ReturnType<RequestTokens["request"]> =>
    tokens.request(phase, probe.tokens, depth);
  return {
    history: tokens.history(depth),
    turns: [{ phase, request, repeats: { least: repeats, most: repeats } }],
  };
}

/** A GPU loads its kernels on the first large batch; a CPU needs only its pages touched. */
function warmUpTokens(promptTokens: number, usesDevice: boolean): number {
  return Math.min(promptTokens, usesDevice ? 512 : 32);
}

/** The first request to a fresh endpoint, which is not timed. */
export async function warmUp(
  endpoint: Endpoint,
  tokens: RequestTokens,
  promptTokens: number,
): Promise<void> {
  const usesDevice = (endpoint.report()?.devices.length ?? 0) > 0;
  const prompt = tokens.random(warmUpTokens(promptTokens, usesDevice));
  await endpoint.complete({ prompt, maxTokens: 3, ignoreEnd: true, useCache: false });
}
