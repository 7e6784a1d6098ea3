/** Where requests go, and under which names they may come. */
import { isIP } from "node:net";
import { hostname } from "node:os";
import { badOption } from "../../../system/checks.ts";
import { InputError } from "../../../system/errors.ts";

/** What Docker and podman call the machine that runs a container. */
const CONTAINER_NAMES = ["host.docker.internal", "host.containers.internal"];
/** The end of an address that was copied from a client's settings. The client adds it again. */
const API_PATH = /(\/v1)?(\/(chat\/completions|completions|responses|messages|models))?(?<!\/)\/*$/;

export function serverUrl(given: string): URL {
  const text = given.trim();
  const whole = /^\w+:\/\//.test(text)
    ? text
    : `http://${text.replace(/^:?(?=\d+$)/, "127.0.0.1:")}`;
  const url = URL.canParse(whole) ? new URL(whole) : null;
  if (url ? url.username || url.password || url.search : /[@?]/.test(text)) {
    const fix = "Give the server's address alone. A key that your client sends is passed on.";
    throw new InputError("bad-option", "The address holds a name, a password or a query.", fix);
  }
  if (!url || !/^https?:$/.test(url.protocol))
    throw badOption("The server's address", given, "one such as http://127.0.0.1:8080");
  url.pathname = url.pathname.replace(API_PATH, "");
  return url;
}

export function isLoopback(name: string): boolean {
  return /^((.+\.)?localhost|127(\.\d+){3}|\[::1\]|::1)$/i.test(name);
}

/**
 * A web page can make a name of its own resolve to this machine, and then read the answers, so
 * only this machine's own names are taken. A bare address cannot be rebound.
 */
export function acceptsHost(header: string | undefined, listening: string): boolean {
  const name = /^([\w.-]+|\[[\da-f:.]+\])(:\d+)?$/i.exec(header ?? "")?.[1]?.toLowerCase();
  if (name === undefined) return false;
  if (isLoopback(name)) return true;
  if (isLoopback(listening)) return false;
  const own = [listening, hostname(), `${hostname()}.local`, ...CONTAINER_NAMES];
  return isIP(name.replace(/^\[|\]$/g, "")) > 0 || own.some((one) => one.toLowerCase() === name);
}
