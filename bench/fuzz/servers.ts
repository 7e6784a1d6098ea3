/** What other programs' servers answer and log, beside a stream of OpenAI's. */
import { PassThrough } from "node:stream";
import { parseCommand } from "../../src/engines/command/command.ts";
import { OllamaClient } from "../../src/engines/ollama/client.ts";
import { OllamaLog } from "../../src/engines/ollama/log.ts";
import { startVllm } from "../../src/engines/vllm/server.ts";
import { ServerFacts } from "../../src/features/watch/analysis/server-facts.ts";
import type { Target } from "../../src/system/target/target.ts";
import { MODEL } from "./models.ts";
import { holding, type Parsers, seedsOf, serving } from "./parser.ts";

const OLLAMA_END = {
  message: { thinking: "a", content: "b" },
  done: true,
  prompt_eval_count: 12,
  prompt_eval_cached_count: 8,
  prompt_eval_duration: 2e6,
  eval_count: 5,
  eval_duration: 9e6,
};
/** Shared, so that only the first answer with no cached count waits for a line. */
const OLLAMA_LOG = new OllamaLog();

/** A machine whose every program logs this, runs until it is killed, and lists one model. */
async function logging(log: Buffer): Promise<Target> {
  const port = Number((await serving(Buffer.from('{"data":[{"id":"a"}]}'))).port);
  const target = holding(log);
  return {
    ...target,
    forward: () => Promise.resolve({ port, localPort: port, release: async () => {} }),
    spawn() {
      const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
      stderr.write(log);
      const exit = { code: 0, signal: null, startError: null };
      const exited = new Promise<typeof exit>((done) => stderr.once("close", () => done(exit)));
      return { pid: null, stdin, stdout, stderr, exited, kill: () => void stderr.end() };
    },
  };
}

export const SERVERS: Parsers = {
  "ollama-stream": {
    form: "json",
    seeds: seedsOf(OLLAMA_END, `{"response":"a"}\n${JSON.stringify(OLLAMA_END)}`),
    async read(input) {
      const port = Number((await serving(input)).port);
      const client = new OllamaClient(port, OLLAMA_LOG, { model: "a", options: {} });
      const request = { prompt: "a", maxTokens: 16, ignoreEnd: false, sampling: {} };
      const {
        failure,
        chunkMs: _,
        text: __,
        counted: ___,
        ...figures
      } = await client.continueText(request);
      if (Object.values(figures).some((figure) => typeof figure !== "number"))
        throw new Error("Misread: a figure is no number");
      return failure ? null : figures;
    },
  },
  "vllm-log": {
    form: "text",
    seeds: seedsOf(
      "INFO Chunked prefill is enabled with max_num_batched_tokens=2048.\nINFO GPU KV cache size: 643,232 tokens\nValueError: Model architectures ['A'] are not supported\n",
    ),
    async read(input) {
      const [command, limits] = [parseCommand(["vllm", "serve", "a"]), { loadTimeoutMs: 0 }];
      const server = await startVllm({ target: await logging(input), command, limits }, {});
      if ("failure" in server) throw new Error(server.failure.message);
      await server.stop();
      return server.choices.batch ? server.choices : null;
    },
  },
  "server-props": {
    form: "json",
    seeds: seedsOf({
      total_slots: 4,
      default_generation_settings: { n_ctx: 4096 },
      is_sleeping: false,
      media_marker: "a",
    }),
    async read(input) {
      const facts = new ServerFacts(await serving(input), MODEL);
      await facts.look(0);
      return facts.hasProps ? facts.record : null;
    },
  },
};
