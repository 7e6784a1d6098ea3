import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { afterAll } from "vitest";
import { need } from "./needs.ts";

export const PHONE = { width: 360, height: 740 };

let launched = null;
afterAll(async () => (await launched)?.close());

/**
 * Opens a file in Chromium with no network. `options` are Playwright's for a context, such as
 * `colorScheme`, `viewport` and `javaScriptEnabled`. `problems` collects every request for anything
 * else, and every error, breach of the page's policy and dialog.
 */
export async function openPage(context, path, options = {}) {
  const executablePath = process.env.PATH.split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)))
    .find((program) => existsSync(program));
  need(context, executablePath, "needs chromium on PATH");
  launched ??= chromium.launch({
    executablePath,
    args: ["--host-resolver-rules=MAP * ~NOTFOUND"],
  });
  const session = await (await launched).newContext({ offline: true, ...options });
  context.onTestFinished(() => session.close());

  const url = pathToFileURL(path).href;
  const page = await session.newPage();
  const problems = [];
  page.on("request", (request) => request.url() === url || problems.push(request.url()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("dialog", (dialog) => {
    problems.push(`dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  await page.goto(url);
  return { page, problems };
}
