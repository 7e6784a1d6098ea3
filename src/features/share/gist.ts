import { writeFile } from "node:fs/promises";
import { join, posix } from "node:path";
import { type Delivery, RouteError } from "./routes.ts";
import type { SharedFile } from "./shared-file.ts";
import { addressIn, type Tools } from "./tools.ts";

/** GitHub's largest. */
const PAGE = 100;

/** A secret one: unlisted, and open to whoever has its address. */
export async function createGist(shared: SharedFile, tools: Tools): Promise<Delivery> {
  const earlier = await findGist(shared, tools);
  if (earlier) return gist(earlier, true);
  // The gist's file takes this one's name.
  const file = join(tools.folder, posix.basename(shared.path));
  await writeFile(file, shared.content);
  try {
    return gist(addressIn(await tools.gh("gist create", ["--desc", shared.title, file])), false);
  } catch (error) {
    // The request may have arrived though its answer did not.
    const made = error instanceof RouteError && (await findGist(shared, tools).catch(() => null));
    if (made) return gist(made, false);
    throw error;
  }
}

function gist(location: string, duplicate: boolean): Delivery {
  return { route: "gist", location, duplicate, state: null };
}

async function findGist({ key }: SharedFile, tools: Tools): Promise<string | null> {
  for (let page = 1; ; page++) {
    const args = [`gists?per_page=${PAGE}&page=${page}`];
    const gists = await tools.ghJson<{ html_url: string; description: string | null }[]>(
      "api",
      args,
    );
    const found = gists.find(({ description }) => description?.includes(` ${key}:`));
    if (found || gists.length < PAGE) return found?.html_url ?? null;
  }
}
