export type Route = "pull-request" | "gist" | "file";

export interface Delivery {
  route: Route;
  /** An address, or the local file's path. */
  location: string;
  /** The run was there already, so nothing was sent. */
  duplicate: boolean;
  /** Of the pull request. `merged` also stands for a file that reached the repository without one. */
  state: "open" | "merged" | "closed" | null;
}

/** A route that was passed over. */
export interface Skipped {
  route: Route;
  reason: string;
}

/** Why a route cannot be taken. The next one is tried. */
export class RouteError extends Error {}
