import { readFileSync } from "node:fs";

/** A real run in format 1, with its paths shortened. These files must stay as they are. */
export function storedRun(name) {
  return JSON.parse(
    readFileSync(new URL(`../fixtures/runs/${name}.json`, import.meta.url), "utf8"),
  );
}
