/** The embedded engine's process: JSON lines in, JSON lines out. Any error ends it. */
import { createInterface } from "node:readline";
import { messageOf } from "../../system/errors.ts";
import { MARK, type Message, type Request } from "./protocol.ts";
import { embeddedFacts, HostedModel, tokenizeText } from "./worker-host.ts";
import { generateText, promptTokens } from "./worker-text.ts";

let hosted: HostedModel | null = null;

function send(message: Message): void {
  process.stdout.write(`\n${MARK}${JSON.stringify(message)}\n`);
}

async function answer(request: Request): Promise<object> {
  if (request.op === "facts") return embeddedFacts();
  if (request.op === "tokenize") return { tokens: await tokenizeText(request) };
  if (request.op === "load") {
    hosted = await HostedModel.load(request);
    return {};
  }
  if (!hosted) throw new Error("No model is loaded.");
  switch (request.op) {
    case "probe":
      return { samples: await hosted.probe(request) };
    case "allocate":
      return hosted.allocate(request.launch).then(() => ({}));
    case "serve":
      return hosted.serve(request.workload);
    case "countTokens":
      return { tokens: promptTokens(hosted.model, request.prompt).length };
    case "generate":
      return generateText(hosted.sequence, request, (text) => send({ text }));
    case "warmUp":
      return hosted.phased.warmUp(request.prompt);
    case "readPrompt":
      return hosted.phased.readPrompt(request);
    case "goOn":
      return hosted.phased.goOn(request.tokens);
  }
}

try {
  for await (const line of createInterface({ input: process.stdin })) {
    send({ reply: await answer(JSON.parse(line) as Request) });
  }
} catch (error) {
  // llama.cpp's own reason reaches the log a moment after the promise rejects.
  await new Promise((done) => setTimeout(done, 50));
  process.stderr.write(`error: ${messageOf(error)}\n`);
  process.exitCode = 1;
}
// oxlint-disable-next-line unicorn/no-process-exit -- native threads would keep the worker alive
process.stderr.write("", () => process.exit());
