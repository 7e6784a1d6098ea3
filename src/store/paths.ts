import { join, resolve } from "node:path";
import envPaths from "env-paths";

export interface StorePaths {
  /** Stored runs, which cannot be made again. */
  runs: string;
  baselines: string;
  /** The file that `llamatach config` writes. */
  settings: string;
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
    baselines: join(data, "baselines"),
    settings: join(data, "settings.json"),
    models: join(cache, "models"),
    cache: join(cache, "cache"),
    locks: join(data, "locks"),
  };
}
