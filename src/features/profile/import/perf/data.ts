/** perf's own recordings. perf unwinds them and finds their symbols, so names match `perf report`. */

import { onAbort } from "../../../../system/abort.ts";
import { InputError, LlamatachError, WorkError } from "../../../../system/errors.ts";
import { textTail } from "../../../../system/target/child.ts";
import type { Command, Exit, Target } from "../../../../system/target/target.ts";
import type { Weighted } from "../../data/profile.ts";
import type { ImportOptions, Stacks } from "../imported.ts";
import { condense } from "./condense.ts";
import { readPerfScript, type ScriptOptions } from "./script.ts";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { withScratch } from "../../../../system/target/scratch.ts";

const BUILD_IDS_MS = 600_000;
const KEPT_ERROR_CHARS = 2000;

export async function readPerfData(
  target: Target,
  path: string,
  options: ScriptOptions = {},
): Promise<Stacks> {
  const finished = new AbortController();
  const ids = buildIds(target, path, { ...options, signal: finished.signal });
  const forget = onAbort([options.signal], () => finished.abort());
  try {
    const read = (file: string, totals?: readonly Weighted[]): Promise<Stacks> => {
      const flags = ["--ns", "--show-mmap-events", "--show-lost-events"];
      const text = perfScriptText(target, file, options, flags);
      options.onEvent?.({ type: "status", message: "Reading the recording" });
      return readPerfScript(target, text, options, { buildIds: ids, totals });
    };
    // Whatever is wrong with the file, perf says it best.
    const condensed = await condense(target, path, options).catch(() => null);
    const { profile, warnings } = await (condensed
      ? withScratchCopy(target, [condensed.file], (copy) => read(copy, condensed.totals))
      : read(path));
    options.signal?.throwIfAborted();
    return { profile: profile && { ...profile, lostSamples: profile.lostSamples ?? 0 }, warnings };
  } finally {
    forget();
    finished.abort();
    await ids;
  }
}

/** What `perf script` prints. Without inlined frames, for which it may spend an hour in addr2line. */
export async function* perfScriptText(
  target: Target,
  path: string,
  options: ImportOptions = {},
  flags: readonly string[] = [],
): AsyncGenerator<Buffer> {
  const { signal } = options;
  signal?.throwIfAborted();
  const symbols = options.kallsyms === undefined ? [] : ["--kallsyms", options.kallsyms];
  const words = ["script", "--no-inline", ...symbols, ...flags];
  const child = target.spawn(perfCommand(words, path, options));
  const forget = onAbort([signal], () => child.kill());
  const errors = textTail(child.stderr, KEPT_ERROR_CHARS);
  child.stdin.end();
  try {
    yield* child.stdout as AsyncIterable<Buffer>;
    const exit = await child.exited;
    signal?.throwIfAborted();
    if (exit.code !== 0) throw failure(exit, errors());
  } finally {
    forget();
    child.kill();
    await child.exited;
  }
}

function perfCommand(words: string[], path: string, { perf = ["perf"] }: ImportOptions): Command {
  return {
    // Without --force, perf refuses a file that another user recorded.
    argv: [...perf, ...words, "--force", "--input", path],
    // It would send build ids to the servers that this names.
    env: { LC_ALL: "C", DEBUGINFOD_URLS: "" },
  };
}

async function buildIds(
  target: Target,
  path: string,
  options: ImportOptions,
): Promise<Map<string, string>> {
  const limits = { timeoutMs: BUILD_IDS_MS, signal: options.signal };
  const [listed] = await target
    .run([perfCommand(["buildid-list"], path, options)], limits)
    .catch(() => []);
  // d6e6f9e3af1243eed9bf5efd366dd015a9f22c13 /usr/lib/x86_64-linux-gnu/libm.so.6
  const rows = (listed?.stdout ?? "").matchAll(/^([\da-f]{8,}) +(\/.*)$/gm);
  return new Map([...rows].map(([, id = "", file = ""]) => [file, id]));
}

function failure({ startError, signal }: Exit, errors: string): LlamatachError {
  const elsewhere = "run `perf script --no-inline > profile.txt` where it was recorded";
  // Ubuntu's wrapper starts, and then finds no perf for this kernel.
  if (startError !== null || /perf not found for kernel/.test(errors)) {
    const fix = `Install perf (linux-perf on Debian, linux-tools-generic on Ubuntu), or ${elsewhere} and import that.`;
    return new WorkError("perf-missing", "Reading a perf.data file needs perf.", fix);
  }
  if (signal === "SIGKILL" || signal === "SIGTERM") {
    const message = `perf was ended by ${signal} while it read the recording.`;
    return new WorkError(
      "perf-failed",
      message,
      "Try again. If RAM ran out, make a shorter recording.",
    );
  }
  const said =
    errors.replace(/[\s\p{Cc}]+/gu, " ").trim() || `it ended with ${signal ?? "an error"}`;
  const fix = `If the file is cut short, record it again. If it is from a newer perf, ${elsewhere} and import that.`;
  return new InputError(
    "perf-data-unreadable",
    `perf cannot read the recording: ${said.slice(-400)}`,
    fix,
  );
}

/** perf seeks in its file, so it cannot be handed these bytes through a pipe. */
export async function withScratchCopy<T>(
  target: Target,
  bytes: AsyncIterable<Buffer> | Iterable<Buffer>,
  use: (path: string) => Promise<T>,
): Promise<T> {
  return withScratch(target, async (folder) => {
    const path = join(folder, "perf.data");
    const child = target.spawn({ argv: ["/bin/sh", "-c", 'exec /bin/cat > "$0"', path] });
    child.stdout.resume();
    child.stderr.resume();
    const failure: unknown = await pipeline(bytes, child.stdin).catch((error: unknown) => error);
    const { code } = await child.exited;
    if (failure instanceof LlamatachError) throw failure;
    if (failure || code !== 0) {
      const message = `Cannot write a copy of the recording into ${folder}.`;
      throw new WorkError("scratch-full", message, "Set TMPDIR to a folder with room for it.");
    }
    return use(path);
  });
}

const PROBE_MS = 10_000;

/** Ubuntu's `perf` only starts the one for the running kernel, though those for others work too. */
export async function perfPrograms(target: Target): Promise<string[]> {
  const tools = "/usr/lib/linux-tools";
  const [onPath, [kernels]] = await Promise.all([target.which("perf"), target.list([tools])]);
  const others = (kernels ?? []).toReversed().map((kernel) => join(tools, kernel, "perf"));
  const paths = [...onPath, ...others];
  const files = await target.stat(paths).catch(() => []);
  // /bin is often a link to /usr/bin.
  const isFirst = (at: number): boolean =>
    files.findIndex((file) => file?.realPath === files[at]?.realPath) === at;
  return paths.filter((_, at) =>
    files[at] ? files[at].executable && isFirst(at) : at < onPath.length,
  );
}

/** One that starts, which is enough to read a recording. */
export async function startingPerf(target: Target, signal?: AbortSignal): Promise<string> {
  const paths = await perfPrograms(target);
  if (paths.length <= 1) return paths[0] ?? "perf";
  const asks = paths.map((path) => ({ argv: [path, "--version"] }));
  const outcomes = await target.run(asks, { timeoutMs: PROBE_MS, signal });
  return paths.find((_, index) => outcomes[index]?.code === 0) ?? "perf";
}
