import type * as Library from "../../src/index.ts";
import type * as Local from "../../src/system/target/local.ts";

// The built files, since tsx would compile each lazy import inside the time measured.
const built = (path: string): Promise<unknown> =>
  import(new URL(`../../dist/${path}`, import.meta.url).href);
const { tune } = (await built("index.js")) as typeof Library;
const { localTarget } = (await built("system/target/local.js")) as typeof Local;

export interface TimedTune {
  run: Library.TuneRun;
  /** From the call to the first confirming run. */
  searchSeconds: number;
  totalSeconds: number;
  /** The share of the search in which no process of the engine was alive. */
  outsideShare: number;
}

/** A quick tune, timed from outside rather than by its own account. */
export async function timedTune(
  program: string,
  model: string,
  options: Library.TuneOptions = {},
): Promise<TimedTune> {
  const spans: [startMs: number, endMs: number][] = [];
  const real = {
    spawn: localTarget.spawn.bind(localTarget),
    run: localTarget.run.bind(localTarget),
  };
  const watch = (work: Promise<unknown>): void => {
    const span: [number, number] = [performance.now(), Infinity];
    spans.push(span);
    void work.then(() => (span[1] = performance.now()));
  };
  const isEngine = (argv: readonly string[]): boolean =>
    /llama-(bench|server)$|worker\.js$/.test(
      argv[0] === process.execPath ? (argv[1] ?? "") : (argv[0] ?? ""),
    );
  localTarget.spawn = (command) => {
    const child = real.spawn(command);
    if (isEngine(command.argv)) watch(child.exited);
    return child;
  };
  localTarget.run = (commands, limits) => {
    const outcomes = real.run(commands, limits);
    if (commands.some(({ argv }) => isEngine(argv))) watch(outcomes);
    return outcomes;
  };

  const startMs = performance.now();
  let searchedMs = Infinity;
  const run = await tune(model, {
    ...options,
    engines: [program],
    fresh: true,
    onEvent: ({ type }) => {
      if (type === "pair") searchedMs = Math.min(searchedMs, performance.now());
    },
  }).finally(() => Object.assign(localTarget, real));

  let [insideMs, coveredMs] = [0, startMs];
  for (const [fromMs, toMs] of spans) {
    const endMs = Math.min(toMs, searchedMs);
    insideMs += Math.max(0, endMs - Math.max(fromMs, coveredMs));
    coveredMs = Math.max(coveredMs, endMs);
  }
  return {
    run,
    searchSeconds: (searchedMs - startMs) / 1000,
    totalSeconds: (performance.now() - startMs) / 1000,
    outsideShare: 1 - insideMs / (searchedMs - startMs),
  };
}
