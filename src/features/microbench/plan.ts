/** What `microbench` is to time: the libraries, and the benchmarks that each has. */
import { InputError, WorkError } from "../../system/errors.ts";
import type { Observed, Warning } from "../../system/events.ts";
import { BUILT_IN } from "../../engines/locate.ts";
import { type Case, catalogueOf, type Entry } from "./benchmarks/catalogue.ts";
import type { WorkerHost } from "./worker/client.ts";
import { type Dimensions, dimensionsOf, DEFAULT_DIMENSIONS } from "./benchmarks/dimensions.ts";
import { type Library, openLibraries, type VariantChoice } from "./libraries/open.ts";
import { type Libraries, locateLibraries } from "./libraries/locate.ts";
import { byGroup, parseFilter, select } from "./benchmarks/names.ts";
import type { ModelSummary } from "../../model/model.ts";
import { type ResolveOptions, resolveModel } from "../../model/resolve.ts";
import { workOf } from "./worker/protocol.ts";
import type { BenchmarkId, MicrobenchRun } from "./record.ts";
import type { Target } from "../../system/target/target.ts";
import { needWorkers } from "../../system/target/worker.ts";
import { checkSeconds } from "../../system/checks.ts";
import type { TargetOptions } from "../../system/target/on-target.ts";
import { distinct } from "../../system/distinct.ts";

export interface SelectionOptions extends TargetOptions, ResolveOptions {
  /** Each is `embedded`, a llama-bench, a build's folder or one `libggml-cpu`. Default: `embedded`. */
  engines?: readonly string[] | undefined;
  /** Takes the formats and shapes from this model. */
  model?: string | undefined;
  /** `true` races every CPU library that this CPU can run, and names pick some. Default: the best. */
  variants?: boolean | readonly string[] | undefined;
  /** The limit on each sample. Default: 300. */
  timeoutSeconds?: number | undefined;
}

/** The request, checked as far as it can be without loading a library. */
export interface Selection {
  filter: string | null;
  pattern: RegExp | null;
  builds: Libraries[];
  choice: VariantChoice;
  model: ModelSummary | null;
  dimensions: Dimensions;
  host: WorkerHost;
  warnings: Warning[];
}

export interface Plan extends Pick<MicrobenchRun, "libraries" | "unfit" | "absent"> {
  /** The libraries that loaded, each with what the filter picks of it. */
  selected: { library: Library; benchmarks: { id: BenchmarkId; task: Case; extra: boolean }[] }[];
}

const TIMEOUT_SECONDS = 300;

export async function readSelection(
  target: Target,
  filter: string | null,
  options: SelectionOptions & Observed,
): Promise<Selection> {
  const { engines = [], variants = false, timeoutSeconds = TIMEOUT_SECONDS } = options;
  checkSeconds("--timeout", timeoutSeconds);
  const pattern = parseFilter(filter);
  if (options.copyModel && options.model === undefined) {
    const message = "--copy-model sends a model, and none is named.";
    throw new InputError("bad-usage", message, "Add --model, or leave it out.");
  }
  needWorkers(target, "microbench");
  const specs = engines.length > 0 ? engines : [BUILT_IN];
  const found = await Promise.all(specs.map((spec) => locateLibraries(target, spec)));
  const builds = distinct(found, ({ id }) => id);
  const choice = variants === true ? "all" : variants && variants.length > 0 ? variants : "best";
  if (builds.length > 1 && (choice === "all" || (choice !== "best" && choice.length > 1))) {
    const fix = "Give one --engine to race its variants, or one --variant to compare builds on it.";
    throw new InputError("bad-usage", "Variants are raced within one build.", fix);
  }
  const opened =
    options.model === undefined ? null : await resolveModel(options.model, target, options);
  return {
    filter: pattern && filter,
    pattern,
    builds,
    choice,
    model: opened?.model.summary ?? null,
    dimensions: opened ? dimensionsOf(opened.model) : DEFAULT_DIMENSIONS,
    host: { target, timeoutMs: timeoutSeconds * 1000, signal: options.signal },
    warnings: opened?.warnings ?? [],
  };
}

export async function planOf(selection: Selection): Promise<Plan> {
  const { host, builds, choice, dimensions, pattern } = selection;
  const opened = [];
  for (const build of builds) opened.push(await openLibraries(host, build, choice));
  const libraries = opened.flatMap((one) => one.libraries);
  const catalogues = libraries.flatMap((library) =>
    library.facts ? { library, all: catalogueOf(library.facts.formats, dimensions) } : [],
  );
  if (catalogues.length === 0) {
    const message = `${libraries[0]?.paths.cpu} cannot be timed. ${libraries[0]?.failure?.message}`;
    const fix =
      "Use a build of llama.cpp 5649 or later, made for this machine, or --engine embedded.";
    throw new WorkError("engine-broken", message, fix);
  }
  const absent: Plan["absent"] = [];
  const selected = catalogues.map(({ library, all }) => {
    const { engine, variant } = library;
    const benchmarks = select(all, pattern).flatMap(({ name, cases, absent: reason }) => {
      if (reason) absent.push({ name, engine, variant, reason });
      return cases.map((task) => {
        const { shape, place, extra } = task;
        const id = { name, size: workOf(task), shape, place, engine, variant };
        return { id, task, extra };
      });
    });
    return { library, benchmarks };
  });
  if (selected.every(({ benchmarks }) => benchmarks.length === 0)) {
    const entries = catalogues.flatMap(({ all }) => all);
    throw nothingMatches(selection.filter, absent, entries);
  }
  return {
    selected,
    absent,
    libraries: libraries.map(({ engine, variant, paths, failure }) => ({
      engine,
      variant,
      path: paths.cpu,
      failure,
    })),
    unfit: choice === "all" ? opened.flatMap(({ unfit }) => unfit) : [],
  };
}

function nothingMatches(
  filter: string | null,
  [lacked]: Plan["absent"],
  all: readonly Entry[],
): InputError {
  const groups = byGroup(all.flatMap(({ name, absent }) => (absent ? [] : name)));
  const why = lacked ? ` ${lacked.name} is absent: ${lacked.reason}.` : "";
  const message = `No benchmark matches ${JSON.stringify(filter)}.${why}`;
  const lines = groups.map(([group, formats]) => `  ${group}: ${formats.join(" ")}`);
  const fix = ["A name is GROUP/FORMAT. There are:", ...lines].join("\n");
  return new InputError("no-benchmark", message, fix);
}
