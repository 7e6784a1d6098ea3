import { type IncomingMessage, request } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

export interface Timings {
  prompt_n: number;
  prompt_ms: number;
  predicted_n: number;
  predicted_ms: number;
}

interface Completion {
  content?: string;
  timings?: Timings;
  error?: { message?: string };
}

/** llama-server's HTTP interface, on loopback. `fetch` would give up on a reply after 5 minutes. */
export class ServerClient {
  readonly #port: number;

  constructor(port: number) {
    this.#port = port;
  }

  async isReady(): Promise<boolean> {
    const response = await this.#send("/health").catch(() => null);
    return response?.resume().statusCode === 200;
  }

  async countTokens(content: string): Promise<number> {
    const response = await this.#post("/tokenize", { content, add_special: true });
    return (JSON.parse(await text(response)) as { tokens: unknown[] }).tokens.length;
  }

  async complete(body: object): Promise<Timings> {
    const response = await this.#post("/completion", body);
    return timingsOf(JSON.parse(await text(response)) as Completion);
  }

  async stream(body: object, onText: (text: string) => void): Promise<Timings> {
    const response = await this.#post("/completion", { ...body, stream: true });
    let last: Completion = {};
    const lines = createInterface({ input: response });
    response.once("close", () => lines.close());
    for await (const line of lines) {
      if (!line.startsWith("data: {")) continue;
      last = JSON.parse(line.slice("data: ".length)) as Completion;
      if (last.content) onText(last.content);
    }
    return timingsOf(last);
  }

  async #post(path: string, body: object): Promise<IncomingMessage> {
    const response = await this.#send(path, JSON.stringify(body));
    if (response.statusCode === 200) return response;
    throw new Error(`llama-server answered ${response.statusCode}: ${await text(response)}`);
  }

  #send(path: string, body?: string): Promise<IncomingMessage> {
    const options = {
      host: "127.0.0.1",
      port: this.#port,
      path,
      agent: false,
      ...(body && { method: "POST", headers: { "content-type": "application/json" } }),
    };
    return new Promise((resolve, reject) => {
      request(options, resolve).on("error", reject).end(body);
    });
  }
}

export function promptSpeed({ prompt_n, prompt_ms }: Timings): number | null {
  return prompt_n > 0 && prompt_ms > 0 ? (prompt_n * 1000) / prompt_ms : null;
}

/** The first token comes with the prompt, and the clock starts after it. Older builds count it. */
export function generationSpeed({ predicted_n, predicted_ms }: Timings): number | null {
  return predicted_n > 1 && predicted_ms > 0 ? ((predicted_n - 1) * 1000) / predicted_ms : null;
}

function timingsOf(completion: Completion): Timings {
  if (completion.timings) return completion.timings;
  throw new Error(completion.error?.message ?? "llama-server's answer holds no timings.");
}
