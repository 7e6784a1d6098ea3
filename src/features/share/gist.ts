import { writeFile } from "node:fs/promises";
import { join, posix } from "node:path";
import type { Delivery } from "./delivery.ts";
import type { Parcel } from "./parcel.ts";
import { addressIn, RouteError, type Tools } from "./tools.ts";

/** GitHub's largest. */
const PAGE = 100;

/** A secret one: unlisted, and open to whoever has its address. */
export async function createGist(parcel: Parcel, tools: Tools): Promise<Delivery> {
  const gist = (location: string, duplicate: boolean): Delivery => ({
    route: "gist",
    location,
    duplicate,
    state: null,
  });
  const earlier = await findGist(parcel, tools);
  if (earlier) return gist(earlier, true);
  // The gist's file takes this one's name.
  const file = join(tools.folder, posix.basename(parcel.path));
  await writeFile(file, parcel.content);
  try {
    return gist(addressIn(await tools.gh(["gist", "create", "--desc", parcel.title, file])), false);
  } catch (error) {
    // The request may have arrived though its answer did not.
    const made = error instanceof RouteError && (await findGist(parcel, tools).catch(() => null));
    if (made) return gist(made, false);
    throw error;
  }
}

async function findGist({ key }: Parcel, tools: Tools): Promise<string | null> {
  for (let page = 1; ; page++) {
    const args = ["api", `gists?per_page=${PAGE}&page=${page}`];
    const gists = await tools.ghJson<{ html_url: string; description: string | null }[]>(args);
    const found = gists.find(({ description }) => description?.includes(` ${key}:`));
    if (found || gists.length < PAGE) return found?.html_url ?? null;
  }
}
