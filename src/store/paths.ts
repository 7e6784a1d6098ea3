import { join, resolve } from "node:path";
import envPaths from "env-paths";

export interface StorePaths {
  /** Stored runs: the only thing here that cannot be made again. */
  runs: string;
  /** Downloaded and generated models. */
  models: string;
  /** Small facts that are dear to learn. */
  cache: string;
  locks: string;
}

export function storePaths(): StorePaths {
  const home = process.env.LLAMATACH_HOME;
  const { data, cache } = home
    ? { data: resolve(home), cache: resolve(home) }
    : envPaths("llamatach", { suffix: "" });
  return {
    runs: join(data, "runs"),
    models: join(cache, "models"),
    cache: join(cache, "cache"),
    locks: join(data, "locks"),
  };
}
