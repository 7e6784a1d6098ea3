/** The embedded engine's process: JSON lines in, JSON lines out. Any error ends it. */
import { createInterface } from "node:readline";
import { messageOf } from "../../system/errors.ts";
import { type Call, type Message, sendMessage } from "./protocol.ts";
import { embeddedFacts, HostedModel, loadVocabulary } from "./worker-host.ts";
import { chatTokens, promptTokens } from "./worker-complete.ts";
import { predict } from "./worker-predict.ts";

let hosted: HostedModel | null = null;

const send: (message: Message) => void = sendMessage;

async function answer(call: Call): Promise<object> {
  if (call.op === "facts") return embeddedFacts();
  if (call.op === "load") {
    hosted = await HostedModel.load(call);
    return {};
  }
  if (call.op === "tokenize" && call.path !== undefined) {
    return { tokens: promptTokens(await loadVocabulary(call.path), call.text) };
  }
  if (!hosted) throw new Error("No model is loaded.");
  switch (call.op) {
    case "tokenize":
      return { tokens: promptTokens(hosted.model, call.text) };
    case "template":
      return { tokens: chatTokens(hosted.model, call.chat) };
    case "probe":
      return { samples: await hosted.probe(call) };
    case "allocate":
      return hosted.allocate(call.launch).then(() => ({}));
    case "predict":
      return { predictions: await predict(hosted.sequence, call) };
    case "complete":
      return hosted.complete(call, call.streams ? (text) => send({ text }) : undefined);
  }
}

try {
  for await (const line of createInterface({ input: process.stdin })) {
    send({ reply: await answer(JSON.parse(line) as Call) });
  }
} catch (error) {
  // llama.cpp's own reason reaches the log a moment after the promise rejects.
  await new Promise((done) => setTimeout(done, 50));
  process.stderr.write(`error: ${messageOf(error)}\n`);
  process.exitCode = 1;
}
// oxlint-disable-next-line unicorn/no-process-exit -- native threads would keep the worker alive
process.stderr.write("", () => process.exit());
