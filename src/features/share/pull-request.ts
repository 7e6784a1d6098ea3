import { setTimeout as sleep } from "node:timers/promises";
import { Clone } from "./clone.ts";
import type { Delivery } from "./delivery.ts";
import { findPlace, type Parcel } from "./parcel.ts";
import { addressIn, RouteError, type Tools } from "./tools.ts";

const MAY_PUSH: readonly string[] = ["ADMIN", "MAINTAIN", "WRITE"];
/** GitHub answers before a new fork is ready. */
const FORK_WAITS_MS: readonly number[] = [1000, 3000, 8000];

interface Repository {
  url: string;
  viewerPermission: string;
  defaultBranchRef: { name: string } | null;
}

export async function openPullRequest(
  parcel: Parcel,
  repo: string,
  tools: Tools,
): Promise<Delivery> {
  const fields = "url,viewerPermission,defaultBranchRef";
  const { url, viewerPermission, defaultBranchRef } = await tools.ghJson<Repository>([
    "repo",
    "view",
    repo,
    "--json",
    fields,
  ]);
  const base = defaultBranchRef?.name;
  if (!base) throw new RouteError(`${repo} is empty, and a pull request needs a first commit.`);
  const branch = `llamatach/${parcel.key}`;
  const earlier = await findPullRequest(repo, branch, tools);
  if (earlier) return earlier;

  const clone = await Clone.of(url, base, tools);
  const place = await findPlace(parcel, (path) => clone.read(path));
  // The file may have been moved to another folder since.
  const there = place.duplicate
    ? place.path
    : clone.paths.find((path) => path.endsWith(`_${parcel.key}.json`));
  if (there)
    return {
      route: "pull-request",
      location: `${url}/blob/${base}/${there}`,
      duplicate: true,
      state: "merged",
    };

  const commit = await clone.commit(place.path, parcel.content, parcel.title);
  let head = branch;
  if (MAY_PUSH.includes(viewerPermission)) await clone.push(commit, url, branch);
  else
    head = `${await pushToFork(repo, (fork) => clone.push(commit, fork, branch), tools)}:${branch}`;
  try {
    const text = ["--title", parcel.title, "--body", "Sent by `llamatach submit`."];
    const made = await tools.gh(
      ["pr", "create", "--repo", repo, "--base", base, "--head", head, ...text],
      clone.folder,
    );
    return { route: "pull-request", location: addressIn(made), duplicate: false, state: "open" };
  } catch (error) {
    if (!(error instanceof RouteError)) throw error;
    // The request may have arrived though its answer did not.
    const made = await findPullRequest(repo, branch, tools).catch(() => null);
    if (made) return { ...made, duplicate: false };
    throw new RouteError(`${error.message} (The branch ${head} was pushed, and stays.)`);
  }
}

/** From that branch of any fork. One that was closed counts too: its maintainers have seen the run. */
async function findPullRequest(
  repo: string,
  branch: string,
  tools: Tools,
): Promise<Delivery | null> {
  const args = [
    "pr",
    "list",
    "--repo",
    repo,
    "--head",
    branch,
    "--state",
    "all",
    "--json",
    "url,state",
  ];
  const all = await tools.ghJson<{ url: string; state: string }[]>(args);
  for (const state of ["merged", "open", "closed"] as const) {
    const found = all.find((one) => one.state.toLowerCase() === state);
    if (found) return { route: "pull-request", location: found.url, duplicate: true, state };
  }
  return null;
}

/** Gives the fork's owner. */
async function pushToFork(
  repo: string,
  push: (url: string) => Promise<void>,
  tools: Tools,
): Promise<string> {
  // This is what `gh repo fork` calls. It answers with the user's fork, new or old, whatever its name.
  const fork = await tools.ghJson<{ clone_url: string; owner: { login: string } }>([
    "api",
    "--method",
    "POST",
    `repos/${repo}/forks`,
  ]);
  for (let attempt = 0; ; attempt++) {
    try {
      await push(fork.clone_url);
      return fork.owner.login;
    } catch (error) {
      const waitMs = FORK_WAITS_MS[attempt];
      if (waitMs === undefined || !(error instanceof RouteError)) throw error;
      await sleep(waitMs, undefined, { signal: tools.signal });
    }
  }
}
