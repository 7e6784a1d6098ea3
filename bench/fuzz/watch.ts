/** A request and its answer, with a line between them, go past `watch` after a sound one. */
import type { IncomingMessage } from "node:http";
import * as v from "valibot";
import { Analyser } from "../../src/features/watch/analysis/analyser.ts";
import { ServerFacts } from "../../src/features/watch/analysis/server-facts.ts";
import { Exchange } from "../../src/features/watch/wire/exchange.ts";
import type { Route } from "../../src/features/watch/wire/request.ts";
import { watchedRequestSchema } from "../../src/measure/load/watched.ts";
import { textLines, watchedTextIn } from "../../src/runs/watched-text.ts";
import { InputError } from "../../src/system/errors.ts";
import { type Parsers, seedsOf } from "./parser.ts";

const TEXT = "At 10:15:20, keep to the rules of the house. ".repeat(8);
const USER = { role: "user", content: TEXT };
const TIMINGS = { cache_n: 3, prompt_n: 400, prompt_ms: 90, predicted_n: 9, predicted_ms: 80 };
const CALL = { id: "1", name: "read", input: { path: "a" }, arguments: "{}" };

const SAMPLES: readonly [Route, request: object, events: object[]][] = [
  [
    "chat",
    {
      messages: [
        USER,
        { role: "assistant", reasoning_content: TEXT, tool_calls: [{ function: CALL }] },
        USER,
      ],
      tools: [{ function: CALL }],
    },
    [
      { choices: [{ delta: { reasoning_content: "a" } }] },
      { choices: [{ finish_reason: "stop" }], timings: TIMINGS },
    ],
  ],
  [
    "anthropic",
    {
      system: [{ text: TEXT }],
      messages: [USER, { role: "assistant", content: [{ type: "tool_use", ...CALL }] }],
    },
    [
      {
        type: "message_start",
        message: { usage: { input_tokens: 300, cache_read_input_tokens: 7 } },
      },
      { delta: { text: "a" } },
    ],
  ],
  [
    "responses",
    { instructions: TEXT, input: [USER, { type: "function_call", ...CALL }] },
    [
      { type: "response.output_text.delta", delta: "a" },
      { response: { usage: { input_tokens: 300 } } },
    ],
  ],
  [
    "raw",
    { prompt: `${TEXT}\n\n${TEXT}` },
    [
      {
        response: "a",
        done: true,
        prompt_eval_count: 200,
        prompt_eval_duration: 9e8,
        eval_duration: 1e8,
        load_duration: 2e9,
      },
    ],
  ],
];

const SEEDS: Buffer[] = SAMPLES.map(([route, request, events]) =>
  Buffer.from(
    [
      route,
      JSON.stringify(request),
      ...events.map((one) => `data: ${JSON.stringify(one)}\n`),
      "",
    ].join("\n"),
  ),
);

function exchangeOf(input: Buffer, [route]: (typeof SAMPLES)[number]): Exchange {
  const [, request = "", ...answer] = input.toString().split("\n");
  const message = {
    statusCode: 200,
    headers: { "content-type": "text/event-stream" },
  } as IncomingMessage;
  const exchange = new Exchange(route, message, { bytes: 0 }, () => {});
  exchange.sent(Buffer.from(request));
  exchange.answered(message);
  exchange.received(Buffer.from(answer.join("\n")));
  exchange.ended(null);
  return exchange;
}

const lineOf = textLines();
const TURNS = ["user", "assistant", "user"].map((role, at) => ({ role, content: `Turn ${at}` }));
/** As `--keep-text` stores two turns of a conversation. */
const KEPT = [1, 3].map((length, request) =>
  lineOf(request, { messages: TURNS.slice(0, length), tools: [{ function: CALL }] }, { seed: 1 }),
);

export const WATCH: Parsers = {
  "kept-text": {
    form: "text",
    seeds: seedsOf(KEPT.join("")),
    read(input) {
      const kept = watchedTextIn(String(input), (cause) => new InputError("a", cause, "Fix it."));
      const sent = [...KEPT.keys()].flatMap((at) => (kept.has(at) ? kept.get(at) : []));
      return sent.length > 0 ? sent.map(({ messages }) => messages.length) : null;
    },
  },
  "watched-request": {
    form: "text",
    seeds: SEEDS,
    async read(input) {
      const at = Math.max(
        0,
        SAMPLES.findIndex(([route]) => input.includes(route)),
      );
      const sample = SAMPLES[at] as (typeof SAMPLES)[number];
      const server = new ServerFacts(new URL("http://127.0.0.1:1"), null);
      server.mayBeLlamaServer = false;
      const analyser = new Analyser(server);
      await analyser.analyse(exchangeOf(SEEDS[at] as Buffer, sample));
      const { request } = (await analyser.analyse(exchangeOf(input, sample))) ?? {};
      // One record that the schema refuses would make its whole run unreadable.
      const record = request && v.parse(watchedRequestSchema, JSON.parse(JSON.stringify(request)));
      return record?.conversation ? record : null;
    },
  },
};
