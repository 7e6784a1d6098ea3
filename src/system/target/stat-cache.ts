import { findOnPath } from "./search-path.ts";
import type { FileFacts, Target } from "./target.ts";

/** Asks about each path once, which saves round trips. Only for work that changes no file. */
export function withStatCache(target: Target): Target {
  const known = new Map<string, Promise<FileFacts | null>>();
  const statOne = (path: string): Promise<FileFacts | null> => {
    const facts = known.get(path) ?? target.stat([path]).then(([one]) => one ?? null);
    known.set(path, facts);
    return facts;
  };
  const view: Target = {
    ...target,
    stat: (paths) => Promise.all(paths.map(statOne)),
    which: (name) => findOnPath(view, name),
  };
  return view;
}
