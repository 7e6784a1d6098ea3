import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { askedWorkload } from "../../src/features/bench/workload.ts";
import { LENGTHS } from "../../src/measure/workload.ts";
import { readWorkload } from "../../src/runs/asked-workload.ts";
import { tempFolder } from "../support/folders.ts";
import { storedRun } from "./stored.ts";

vi.stubEnv("LLAMATACH_HOME", tempFolder());

const user = (content) => ({ role: "user", content });
const reply = (content) => ({ role: "assistant", content });
const line = (...messages) => JSON.stringify({ messages });
const lines = (count) => Array.from({ length: count }, (_, at) => line(user(`Привет ${at}`)));

function file(content, name = "requests.jsonl") {
  const path = join(tempFolder(), name);
  writeFileSync(path, content);
  return path;
}
const textsOf = async (content) => (await readWorkload({ workload: file(content) })).texts;
const contents = (prompts) => prompts.map(({ messages }) => messages.at(-1).content);
const everyPrompt = ({ search, rounds }) => [...new Set([...search, ...rounds.flat()])];
const stored = ({ id }, rest = {}) => ({
  text: { ...id, requests: 1, room: 2048, scale: 1, ...rest },
  ...LENGTHS.standard,
  ctx: 2048,
});

const plain = `${lines(3).join("\n")}\n`;
const wide = Buffer.from(`\uFEFF${plain}`, "utf16le");
test.for([
  ["CRLF", plain.replaceAll("\n", "\r\n")],
  ["a byte order mark", `\uFEFF${plain}`],
  ["UTF-16", wide],
  ["big-endian UTF-16", Buffer.from(wide).swap16()],
  ["blank lines", `\n${plain.replaceAll("\n", "\n \t\n")}`],
  ["no last line break", plain.trim()],
  ["each line twice", plain + plain],
  ["a batch file's wrapping", plain.replace(/^.+$/gm, '{"custom_id":"a","body":$&}')],
])("a file with %s is the same workload", async ([, content]) => {
  const [usual, other] = [await textsOf(plain), await textsOf(content)];
  expect(other.id.version).toBe(usual.id.version);
  expect(contents(everyPrompt(other)).sort()).toEqual(["Привет 0", "Привет 1", "Привет 2"]);
});

test.for([
  ['{"messages":[{"role":"user","content":"secret', "Line 3 is not whole JSON."],
  ["{", "may not span several lines"],
  ['{"prompt":"secret"}', 'Line 3: "messages" must be a list of messages.'],
  ['"secret"', 'Line 3: "messages" must be a list of messages.'],
  [line({ role: "secret", content: "a" }), 'Line 3: "messages.0.role" must be system'],
  [line(user([{ type: "image_url", image_url: "secret" }])), /Line 3: .* must be text/],
  [line({ role: "user", text: "secret" }), 'Line 3: "messages.0.content" must be text'],
  [line(reply("secret")), "Line 3 has no message to reply to."],
  [JSON.stringify({ messages: [user("secret")], max_tokens: 0 }), /Line 3: "max_tokens".* above 0/],
  [JSON.stringify({ messages: [user("secret")], top_p: "1" }), '"top_p" must be a number.'],
])("the line %s is refused by its number, and not quoted", async ([bad, cause]) => {
  const error = await textsOf(`${line(user("a"))}\r\n\r\n${String(bad)}\r\n`).catch((one) => one);
  expect(error.code).toBe("bad-workload-file");
  expect(error.message).toMatch(cause);
  expect(error.message).not.toContain("secret");
});

test("an empty file, an unknown name, and text with a length are refused", async () => {
  await expect(textsOf("\n")).rejects.toThrow("It is empty.");
  await expect(readWorkload({ workload: "poetry" })).rejects.toMatchObject({
    fix: expect.stringContaining("standard, chat, code"),
  });
  for (const workload of ["code", file(plain)])
    await expect(readWorkload({ workload, genTokens: 8 })).rejects.toThrow("lengths of its own");
});

test("a line that extends an earlier one has that one and its reply in the cache", async () => {
  const first = [user("one"), reply("1")];
  const all = [
    line(user("one")),
    line(...first, user("two")),
    line(user("x"), reply("1"), user("y")),
  ];
  const prompts = everyPrompt(await textsOf(all.join("\n")));
  const histories = prompts.map(({ messages, history }) => [messages.at(-1).content, history]);
  expect(Object.fromEntries(histories)).toEqual({ one: 0, two: 2, y: 0 });
});

test("sampling and the reply's limit are kept, and are part of the version", async () => {
  const request = { messages: [user("a"), reply("b")], temperature: 0, stop: "x", max_tokens: 9 };
  const texts = await textsOf(JSON.stringify(request));
  expect(texts.search).toMatchObject([
    { messages: [user("a")], maxTokens: 9, sampling: { temperature: 0, stop: ["x"] } },
  ]);
  const warmer = await textsOf(JSON.stringify({ ...request, temperature: 1 }));
  expect(warmer.id.version).not.toBe(texts.id.version);
});

test.for([1, 2, 10, 11, 40])("of %i prompts, no process answers one twice", async (count) => {
  const { search, rounds, warnings } = await textsOf(lines(count).join("\n"));
  for (const list of [search, ...rounds]) expect(new Set(list).size).toBe(list.length);
  expect(rounds.flat().some((prompt) => search.includes(prompt))).toBe(count === 1);
  expect(warnings.map(({ id }) => id)).toEqual(count < 11 ? ["few-prompts"] : []);
});

test("a run's file is replayed until it changes or goes", async () => {
  const texts = await textsOf(plain);
  const run = file(JSON.stringify({ ...storedRun("bench"), workload: stored(texts) }), "run.json");
  expect(await readWorkload({ workload: run })).toMatchObject({
    texts: { id: texts.id },
    room: 2048,
  });
  writeFileSync(texts.id.path, line(user("other")));
  await expect(readWorkload({ workload: run })).rejects.toThrow("which has changed since");
  rmSync(texts.id.path);
  await expect(readWorkload({ workload: run })).rejects.toThrow("which is not there");
});

test("a prompt file is replayed with its lengths, and another release's text is not", async () => {
  const { texts } = await readWorkload({ promptFile: file("Once", "p.txt"), genTokens: 5 });
  expect((await readWorkload({}, stored(texts))).texts.search).toEqual(texts.search);
  const later = stored({ id: { name: "code", version: "999" } });
  await expect(readWorkload({}, later)).rejects.toThrow("which this release lacks");
});

async function against(workload, options, run = storedRun("bench")) {
  const setup = { workload: null, warnings: [] };
  const asked = await askedWorkload(options, setup, { ...run, workload });
  return { ...asked, notices: setup.warnings.map(({ id }) => id) };
}

test.for(["chat", "agent", "rag"])("a baseline of %s as random tokens keeps them", async (name) => {
  const old = { ...LENGTHS[name], ctx: 32_768 };
  expect(await against(old, { workload: name })).toEqual({
    workload: name,
    notices: ["baseline-workload"],
  });
  expect(await against(old, {})).toEqual({ ...LENGTHS[name], notices: [] });
  expect((await against(old, { workload: "code" })).texts.id.name).toBe("code");
});

test("a baseline of text gives its scale and room, whether or not it is named", async () => {
  const workload = stored((await readWorkload({ workload: "mixed" })).texts, { scale: 0.4 });
  for (const options of [{}, { workload: "mixed" }]) {
    const same = { texts: { id: { name: "mixed" } }, scale: 0.4, room: 2048 };
    expect(await against(workload, options)).toMatchObject(same);
  }
  expect((await against(workload, { workload: "code" })).scale).toBeUndefined();
});
