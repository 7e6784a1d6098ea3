/** Picks the CPU libraries of a build that are to be timed, and asks each what it has. */
import { InputError } from "../../../system/errors.ts";
import type { Failure } from "../../../engines/engine.ts";
import { type WorkerHost, withProcess } from "../worker/client.ts";
import type { Libraries } from "./locate.ts";
import type { LibraryFacts, LibraryPaths } from "../worker/protocol.ts";

export interface Library {
  /** The `id` of its engine. */
  engine: string;
  variant: string;
  paths: LibraryPaths;
  /** `null` if it failed to load. */
  facts: LibraryFacts | null;
  failure: Failure | null;
}

/** The one that ggml itself would load, all that this CPU can run, or those of these names. */
export type VariantChoice = "best" | "all" | readonly string[];

/** Gives the best first, unless they were named. The `unfit` variants need another CPU. */
export async function openLibraries(
  host: WorkerHost,
  build: Libraries,
  choice: VariantChoice,
): Promise<{ libraries: Library[]; unfit: string[] }> {
  const asked = typeof choice === "string" ? build.variants : named(build, choice);
  const scored = await withProcess(host, null, async (process) => {
    const all = [];
    for (const { name, paths } of asked) {
      const answer = await process.call("score", { paths });
      const failure = "failure" in answer ? answer.failure : null;
      const score = "value" in answer ? (answer.value.score ?? 0.5) : -1;
      const library = { engine: build.id, variant: name, paths, facts: null, failure };
      all.push({ score, library });
    }
    return all;
  });
  const unfit = scored.filter(({ score }) => score === 0).map(({ library }) => library.variant);
  const fit = scored.filter(({ score }) => score !== 0);
  if (fit.length === 0 || (typeof choice !== "string" && unfit.length > 0)) {
    const fix = "`llamatach microbench --variants --list` shows those that it can.";
    throw new InputError("variant-unfit", `This CPU cannot run ${unfit.join(", ")}.`, fix);
  }
  if (typeof choice === "string") fit.sort((a, b) => b.score - a.score);
  const libraries: Library[] = [];
  for (const { library } of choice === "best" ? fit.slice(0, 1) : fit) {
    libraries.push(library.failure ? library : await described(host, library));
  }
  return { libraries, unfit };
}

function named({ id, variants }: Libraries, names: readonly string[]): Libraries["variants"] {
  return [...new Set(names.map((name) => name.trim().toLowerCase()))].map((wanted) => {
    const found = variants.find(({ name }) => name.toLowerCase() === wanted);
    if (found) return found;
    const fix = `It has: ${variants.map(({ name }) => name).join(", ")}.`;
    throw new InputError("variant-not-found", `The build ${id} has no variant "${wanted}".`, fix);
  });
}

async function described(host: WorkerHost, library: Library): Promise<Library> {
  const setup = { paths: library.paths, weights: {}, threads: 1, beyondCacheBytes: 0 };
  const answer = await withProcess(host, null, (process) => process.call("open", setup));
  return "failure" in answer ? { ...library, ...answer } : { ...library, facts: answer.value };
}
