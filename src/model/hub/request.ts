import { InputError, messageOf, systemCode, WorkError } from "../../system/errors.ts";
import { formatDuration } from "../../system/units.ts";
import type { Hub } from "./hub.ts";

const MAX_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

/** A failure of the network or the server, which another attempt may not meet. */
export class Unreachable extends WorkError {
  readonly retryAfterMs: number;

  constructor(host: string, reason: string, retryAfterMs = 0) {
    super(
      "hub-unreachable",
      `Cannot download from ${host}: ${reason}.`,
      "Check the network and run the same command again; a download resumes where it stopped.",
    );
    this.retryAfterMs = retryAfterMs;
  }
}

export interface HubRequest {
  url: string;
  /** The `owner/name` that a refusal is about. */
  repository: string;
  /** A `Range` header. */
  range?: string | undefined;
  signal?: AbortSignal | undefined;
}

export interface Reply {
  host: string;
  status: number;
  headers: Headers;
  body: AsyncIterable<Uint8Array>;
}

/** One GET. Hands a successful reply to `consume`, and closes the connection after it. */
export async function request<T>(
  hub: Hub,
  { url, repository, range, signal }: HubRequest,
  consume: (reply: Reply) => Promise<T>,
): Promise<T> {
  const connection = new AbortController();
  const closed = signal ? AbortSignal.any([signal, connection.signal]) : connection.signal;
  const hubOrigin = new URL(hub.endpoint).origin;
  const stall = new Error(`no data for ${formatDuration(hub.stallMs / 1000)}`);
  let at = new URL(url);

  // Only waits for the network are timed, so that a slow disk never looks like a stall.
  const fromNetwork = async <V>(pending: Promise<V>): Promise<V> => {
    const timer = setTimeout(() => connection.abort(stall), hub.stallMs);
    try {
      return await pending;
    } catch (error) {
      signal?.throwIfAborted();
      throw new Unreachable(at.host, reasonOf(error));
    } finally {
      clearTimeout(timer);
    }
  };
  async function* chunksOf(response: Response): AsyncGenerator<Uint8Array> {
    const reader = response.body?.getReader();
    while (reader) {
      const { done, value } = await fromNetwork(reader.read());
      if (done) return;
      yield value as Uint8Array;
    }
  }

  try {
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const atHub = at.origin === hubOrigin;
      const headers = {
        "user-agent": "llamatach",
        "accept-encoding": "identity",
        ...(range ? { range } : {}),
        ...(atHub && hub.token ? { authorization: `Bearer ${hub.token}` } : {}),
      };
      const response = await fromNetwork(
        fetch(at, { headers, redirect: "manual", signal: closed }),
      );
      const { status } = response;
      if (response.ok) {
        const body = chunksOf(response);
        return await consume({ host: at.host, status, headers: response.headers, body });
      }
      const location = response.headers.get("location");
      if (!REDIRECTS.has(status) || !location || !URL.canParse(location, at.href)) {
        throw (atHub && refusal(hub, repository, response)) || failure(at.host, response);
      }
      at = new URL(location, at);
    }
    throw new Unreachable(at.host, `more than ${MAX_REDIRECTS} redirects`);
  } finally {
    connection.abort();
  }
}

export function gatedError(hub: Hub, repository: string): InputError {
  return new InputError(
    "hub-gated",
    `${repository} is gated, and ${hub.token ? "your token has no access" : "no token is set"}.`,
    `Accept its terms at ${hub.endpoint}/${repository}, and set HF_TOKEN to that account's token.`,
  );
}

/** The hub answers 401, not 404, for a repository that does not exist, to hide private ones. */
function refusal(hub: Hub, repository: string, { status, headers }: Response): InputError | null {
  if (headers.get("x-error-code") === "GatedRepo") return gatedError(hub, repository);
  if (![401, 403, 404].includes(status)) return null;
  return new InputError(
    "hub-not-found",
    `${hub.endpoint} has no ${repository}, or does not let you read it (HTTP ${status}).`,
    hub.token
      ? "Check the spelling, and that your token (HF_TOKEN) is valid and may read the repository."
      : "Check the spelling. For a private repository, set HF_TOKEN.",
  );
}

function failure(host: string, { status, headers }: Response): Unreachable {
  // The hub's own form, on every reply: RateLimit: "api";r=0;t=55
  const reset = status === 429 && /\bt=(\d+)/.exec(headers.get("ratelimit") ?? "")?.[1];
  const seconds = Number(headers.get("retry-after")) || Number(reset) || 0;
  const limited = status === 429 ? ", too many requests (HF_TOKEN raises the limit)" : "";
  return new Unreachable(host, `HTTP ${status}${limited}`, 1000 * seconds);
}

/** `fetch` says only "fetch failed", and keeps the reason in `cause`. */
function reasonOf(error: unknown): string {
  const cause = error instanceof Error && error.cause ? error.cause : error;
  return messageOf(cause) || systemCode(cause) || "the connection failed";
}
