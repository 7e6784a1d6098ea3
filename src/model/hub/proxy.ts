/** Which proxy a download goes through, from the variables that curl and the hub's clients read. */
import { unescape } from "node:querystring";
import { InputError } from "../../system/errors.ts";
import type { Target } from "../../system/target/target.ts";

export interface Proxy {
  /** The variable that names it. */
  variable: string;
  /** Without the user name and password, so it may be printed. */
  origin: string;
  /** The `Proxy-Authorization` header. */
  authorization: string | undefined;
}

/** `null` for a direct connection. Only the variable that applies to `url` has to be valid. */
export function proxyFor(url: URL, env: Target["env"]): Proxy | null {
  const names = url.protocol === "https:" ? ["https_proxy", "HTTPS_PROXY"] : [];
  const variable = [...names, "http_proxy", "HTTP_PROXY"].find((name) => env[name]?.trim());
  if (!variable || isExempt(url, env.no_proxy || env.NO_PROXY || "")) return null;

  const given = env[variable]?.trim() ?? "";
  const text = given.includes("://") ? given : `http://${given}`;
  const proxy = URL.canParse(text) ? new URL(text) : null;
  // A password with a bare / ? or # reads as a port and a path, and would be printed as the host.
  if (!proxy || !/^https?:$/.test(proxy.protocol) || !/^[^/?#]*\/\/[^/?#\\]+\/?$/.test(text)) {
    throw badProxy(`${variable} is not the address of an http or https proxy.`, variable);
  }
  const login = unescape(`${proxy.username}:${proxy.password}`);
  const authorization =
    login === ":" ? undefined : `Basic ${Buffer.from(login).toString("base64")}`;
  return { variable, origin: proxy.origin, authorization };
}

export function badProxy(message: string, variable: string): InputError {
  const fix = `Set ${variable} to http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, or unset it. In a password, write / as %2F, ? as %3F and # as %23.`;
  return new InputError("hub-bad-proxy", message, fix);
}

/** `noProxy` is a list such as `localhost,.example.com,mirror:8080`. A name covers its subdomains. */
function isExempt(url: URL, noProxy: string): boolean {
  const port = url.port || (url.protocol === "https:" ? "443" : "80");
  const names = [url.hostname.replace(/^\[|\]$/g, ""), url.hostname, `${url.hostname}:${port}`];
  return (noProxy.toLowerCase().match(/[^,\s]+/g) ?? []).some((entry) => {
    const suffix = entry.replace(/^(\*?\.)?/, ".");
    return entry === "*" || names.some((name) => `.${name}`.endsWith(suffix));
  });
}
