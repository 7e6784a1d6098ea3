import type { Chat, Counts, Prediction, PredictionRequest, Request } from "../endpoint.ts";
import type { Device, Launch, Probe } from "../engine.ts";

/** Starts each line of ours on the worker's stdout, where native code may print too. */
const MARK = "llamatach:";

/** A worker's way to answer. */
export function sendMessage(message: object): void {
  process.stdout.write(`\n${MARK}${JSON.stringify(message)}\n`);
}

/** `undefined` for a line that is not ours. */
export function messageIn<Sent>(line: string): Sent | undefined {
  return line.startsWith(MARK) ? (JSON.parse(line.slice(MARK.length)) as Sent) : undefined;
}

export interface EmbeddedFacts {
  release: string;
  systemInfo: string;
  devices: Device[];
  defaultThreads: number;
}

/** Each call to the worker, and its reply. One is answered before the next is sent. */
export interface Calls {
  facts: { request: object; reply: EmbeddedFacts };
  load: {
    request: {
      path: string;
      launch: Launch;
      vocabulary: number | null;
    };
    reply: object;
  };
  /** With a `path`, it reads that model's vocabulary alone. */
  tokenize: { request: { path?: string; text: string }; reply: { tokens: number[] } };
  template: { request: { chat: Chat }; reply: { tokens: number[] } };
  probe: { request: { probe: Omit<Probe, "timeoutMs"> }; reply: { samples: number[] } };
  /** Creates the launch's own context, which `complete` then uses. */
  allocate: { request: { launch: Launch }; reply: object };
  predict: { request: PredictionRequest; reply: { predictions: Prediction[] } };
  complete: {
    request: Omit<Request, "onText"> & { streams: boolean };
    reply: Counts;
  };
}

export type Call = { [Op in keyof Calls]: { op: Op } & Calls[Op]["request"] }[keyof Calls];

export type Message = { reply: unknown } | { text: string };
