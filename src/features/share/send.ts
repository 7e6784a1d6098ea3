import { WorkError } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import { readCached, writeCached } from "../../system/store/cache.ts";
import { waitForLock } from "../../system/store/lock.ts";
import { localTarget } from "../../system/target/local.ts";
import { type Delivery, type Route, RouteError, type Skipped } from "./routes.ts";
import { createGist } from "./gist.ts";
import { saveLocally } from "./local-file.ts";
import type { SharedFile } from "./shared-file.ts";
import { openPullRequest } from "./pull-request.ts";
import { Tools } from "./tools.ts";
import { withScratch } from "../../system/target/scratch.ts";

interface Sent {
  delivery: Delivery;
  skipped: Skipped[];
}

/** Takes the first route that works. */
export async function send(
  shared: SharedFile,
  repo: string | null,
  observed: Observed,
): Promise<Sent> {
  const waiting = "Waiting for another submit to finish.";
  const lock = await waitForLock(localTarget, "submit", waiting, observed);
  try {
    return await withScratch(localTarget, (folder) =>
      tryRoutes(shared, repo, new Tools(folder, observed.signal), observed),
    );
  } finally {
    await lock.release();
  }
}

async function tryRoutes(
  shared: SharedFile,
  repo: string | null,
  tools: Tools,
  { onEvent }: Observed,
): Promise<Sent> {
  const say = (message: string): void => onEvent?.({ type: "status", message });
  const routes: Record<Route, () => Promise<Delivery>> = {
    "pull-request": () => {
      if (!repo) throw new RouteError("No results repository is set.");
      say(`Opening a pull request on ${repo}.`);
      return withReceipt([shared.key, repo.toLowerCase()], openPullRequest(shared, repo, tools));
    },
    gist: () => {
      say("Making a gist.");
      return withReceipt([shared.key], createGist(shared, tools));
    },
    file: () => saveLocally(shared),
  };
  const skipped: Skipped[] = [];
  for (const route of Object.keys(routes) as Route[]) {
    try {
      return { delivery: await routes[route](), skipped };
    } catch (error) {
      tools.signal?.throwIfAborted();
      if (!(error instanceof RouteError)) throw error;
      skipped.push({ route, reason: error.message });
    }
  }
  const causes = skipped.map(({ route, reason }) => `\n  ${route}: ${reason}`).join("");
  const fix = "Fix one of these, or run it again from a folder that you can write to.";
  throw new WorkError("submit-failed", `The run was neither sent nor saved.${causes}`, fix);
}

/** When GitHub cannot be asked, a receipt keeps a run that it has from going out by the next route too. */
async function withReceipt(key: readonly string[], attempt: Promise<Delivery>): Promise<Delivery> {
  try {
    const delivery = await attempt;
    await writeCached("receipts", key, delivery);
    return delivery;
  } catch (error) {
    const receipt = error instanceof RouteError && (await readCached<Delivery>("receipts", key));
    if (receipt) return { ...receipt, duplicate: true, state: null };
    throw error;
  }
}
