/** What real clients do, against a mock of one perfect slot in which a word or a digit is a token. */
import { expect, test, vi } from "vitest";
import { renderReport } from "../../src/features/report/render.ts";
import { watch } from "../../src/index.ts";
import { tempFolder } from "../support/folders.ts";
import { causesOf, post, serving, words } from "./scene.ts";

const t = words();
const [S, U, A] = ["system", "user", "assistant"].map((role) => (content, more) => ({
  role,
  content,
  ...more,
}));
const IMAGE_TOKENS = 1000;

/** As llama-server, it ignores Claude Code's stamp, and its template shows no reasoning. */
function tokensOf({ prompt, system, messages }) {
  const split = (text) => text.replace(/cch=\w{5}/, "").match(/[a-z]+|\S/gi) ?? [];
  if (prompt) return split(prompt);
  return [...(system ? [S(system)] : []), ...messages].flatMap(({ role, content }) => [
    role,
    ...[content]
      .flat()
      .flatMap((part) =>
        part.image_url ? Array(IMAGE_TOKENS).fill(part.image_url) : split(part.text ?? part),
      ),
  ]);
}

async function watched(scene, slots = 1) {
  let held = [];
  const server = await serving(({ url }, response, body) => {
    if (url === "/props") return response.end(JSON.stringify({ total_slots: slots }));
    const request = JSON.parse(body);
    const tokens = tokensOf(request);
    const cached = tokens.findIndex((token, at) => token !== held[at] || at === tokens.length - 1);
    held = tokens;
    const timings = {
      cache_n: cached,
      prompt_n: tokens.length - cached,
      prompt_ms: 1,
      predicted_ms: 1,
    };
    if (request.hangs) response.flushHeaders();
    else response.end(JSON.stringify({ timings }));
  });
  vi.stubEnv("LLAMATACH_HOME", tempFolder());
  const stopping = new AbortController();
  let [url, count] = [null, 0];
  const onEvent = (event) =>
    event.type === "listening" ? (url = event.url) : (count += Number(event.type === "request"));
  const run = watch(server.url, { port: 0, signal: stopping.signal, onEvent });
  await vi.waitUntil(() => url, 20_000);
  const send = (body, path = "/v1/chat/completions") =>
    post(url + path, Array.isArray(body) ? { messages: body } : body);
  await scene(send, url, (wanted) => vi.waitUntil(() => count >= wanted, 20_000));
  stopping.abort();
  return run;
}

/** Each history is sent in turn, as `shown`, and then grows. */
async function turns(
  send,
  histories,
  count,
  { shown = (own) => own, reply = () => A(t(60)) } = {},
) {
  for (let turn = 0; turn < count; turn++)
    for (const history of histories) {
      await send(shown(history));
      history.push(reply(), U(t(40)));
    }
}

const reminder = `<reminder>${t(60)}</reminder>`;
const system = t(400);

test.for(
  Object.entries({
    "a reminder that follows the last message": async (send) => {
      const history = [S(system), U(t(30))];
      await turns(send, [history], 4, { shown: (own) => [...own, U(reminder)] });
      await send([...history.slice(0, 3), U(t(20)), U(reminder)]);
    },
    "a reminder inside the last message": (send) =>
      turns(send, [[S(system), U(t(30))]], 4, {
        shown: (own) => [...own.slice(0, -1), U(own.at(-1).content + reminder)],
      }),
    "a last message that is corrected, or is other digits or another image": async (send) => {
      const [history, code] = [[S(system), U(t(30))], t(300)];
      await send(history);
      const image = (image_url) => [{ image_url }, { text: "What is it?" }];
      for (const last of [
        `teh ${code}`,
        `the ${code}`,
        "1".repeat(400),
        "2".repeat(400),
        image("a"),
        image("b"),
      ])
        await send([...history, A(code + code), U(last)]);
    },
    "Claude Code's stamp, which the server ignores": (send) =>
      turns((body) => send(body, "/v1/messages"), [[U(t(99))]], 3, { shown: stamped }),
  }),
)("%s is no miss, and one conversation", async ([, scene]) => {
  const { requests } = await watched(scene);
  expect(requests.map(({ conversation, cause }) => [conversation, cause])).toEqual(
    requests.map(() => [1, null]),
  );
});

let stamps = 10_000;
function stamped(messages) {
  return {
    system: `x-anthropic-billing-header: cc_version=2; cch=${stamps++};${system}`,
    messages,
  };
}

test.for(
  Object.entries({
    "two agents that hold the same file": async (send) => {
      const file = t(500);
      for (const _ of [1, 2]) await send([S(t(200)), U(t(20)), A(t(10)), U(file)]);
    },
    "a batch over ranges of lines": async (send) => {
      const rules = t(200);
      for (const range of ["10-20", "31-45"])
        await send([S(system), U(`Review a.ts:${range}. ${rules}`)]);
    },
    "typing in the middle of a text": async (send) => {
      const [before, after] = [t(200), t(200)];
      for (const typed of ["", "co", "const"])
        await send(
          { prompt: `<|fim_prefix|>${before}${typed}<|fim_suffix|>${after}<|fim_middle|>` },
          "/v1/completions",
        );
    },
  }),
)("%s is no miss", async ([, scene]) => {
  expect(causesOf(await watched(scene)).filter(Boolean)).toEqual([]);
});

test.for(
  Object.entries({
    "the same opening": (send) =>
      turns(
        send,
        [1, 2].map(() => [S(system), U("hi")]),
        4,
      ),
    "one history that they forked from": (send) => {
      const common = [S(system), U(t(50)), A(t(30))];
      return turns(
        send,
        [1, 2].map(() => [...common, U(t(80))]),
        3,
      );
    },
    "reasoning that is never shown": (send) =>
      turns(
        send,
        [1, 2].map(() => [S(t(400)), U(t(30))]),
        3,
        { reply: () => A(t(15), { reasoning_content: t(500) }) },
      ),
    "Claude Code's stamp": (send) =>
      turns(
        (body) => send(body, "/v1/messages"),
        [1, 2].map(() => [U(t(99))]),
        3,
        { shown: stamped },
      ),
  }),
)("two conversations with %s take each other's slot", async ([, scene]) => {
  const { requests } = await watched(scene, 4);
  const last = requests.slice(-4);
  expect(last.map(({ cause }) => cause)).toEqual(Array(4).fill("slot-taken"));
  expect(new Set(last.slice(-2).map(({ conversation }) => conversation)).size).toBe(2);
  expect(requests.slice(0, -4).filter(({ cause }) => cause)).toEqual([]);
});

test.for([S, U].map((of) => of(t(20))))(
  "a note of the $role that moves through the history changes the prefix",
  async (note) => {
    const shown = (own) => (own.length > 6 ? [...own.slice(0, -4), note, ...own.slice(-4)] : own);
    const run = await watched((send) => turns(send, [[S(system), U(t(30))]], 7, { shown }));
    expect(causesOf(run).slice(4)).toEqual(Array(3).fill("prefix-changed"));
  },
);

test.for([
  ["It is 12:0", false],
  ["x-anthropic-billing-header: 12:0", true],
])("a prompt that opens with %s gets advice for Claude Code: %s", async ([opening, advised]) => {
  const question = U(t(30));
  const run = await watched(async (send) => {
    for (const count of [1, 2]) await send([S(`${opening}${count}\n${system}`), question]);
  });
  expect(causesOf(run)).toEqual([null, "prefix-changed"]);
  const report = renderReport(run, "terminal");
  expect(report.includes("CLAUDE_CODE")).toBe(advised);
  expect(report).toMatch(/Conversation .* Gen t\/s +Miss/);
});

test("a history that slides through a raw prompt is a cut context", async () => {
  const lines = Array.from(
    { length: 12 },
    (_, at) => `<start_of_turn>${at % 2 ? "model" : "user"}\n${t(60)}<end_of_turn>\n`,
  );
  const run = await watched(async (send) => {
    for (const end of [5, 7, 9, 11])
      await send(
        { prompt: `${system}\n${lines.slice(0, end).slice(-7).join("")}<start_of_turn>model\n` },
        "/completion",
      );
  });
  expect(causesOf(run)).toEqual([null, null, "context-cut", "context-cut"]);
});

test("a client that gives up on a prompt that it changed is told so", async () => {
  const history = [U(t(20)), A(t(9)), U(t(9))];
  const run = await watched(async (send, url, recorded) => {
    await send([S(`10:00:01 ${system}`), history[0]]);
    const messages = [S(`10:00:09 ${system}`), ...history];
    const answer = await fetch(`${url}/v1/chat/completions`, {
      method: "POST",
      body: JSON.stringify({ messages, hangs: true }),
    });
    await answer.body.cancel();
    await recorded(2);
    await send(messages);
  });
  expect(run.requests).toMatchObject([
    { cause: null },
    { cause: "prefix-changed", failure: "cancelled" },
    { cause: null },
  ]);
});
