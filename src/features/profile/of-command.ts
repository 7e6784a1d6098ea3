/** `profile -- COMMAND`. */
import { basename } from "node:path";
import { InputError } from "../../system/errors.ts";
import type { Warning } from "../../system/events.ts";
import { ASSIGNMENT } from "../../engines/command/flags.ts";
import { type Program, readProgram } from "../../terminal/command-line.ts";
import { detectHardware } from "../../hardware/detect.ts";
import { gpuWarning, usesGpu } from "./analysis/quality.ts";
import type { HeapReport } from "./data/heap-report.ts";
import type { Profile } from "./data/profile.ts";
import { recordCommand } from "./recorders/capture.ts";
import { trackCommand } from "./recorders/heaptrack/track.ts";
import { findHeaptrack } from "./recorders/heaptrack/log.ts";
import type { ProfiledCommand, ProfileRun } from "./kind.ts";
import type { Target } from "../../system/target/target.ts";
import { whileMeasuring } from "../../measure/lock.ts";
import type { ProfileOptions } from "./options.ts";
import { profileRunOf } from "./stored-run.ts";
import { PassThrough, Readable } from "node:stream";
import { MIB } from "../../system/units.ts";

const SUBJECT_CHARS = 60;

export async function profileCommand(
  unlocked: Target,
  words: readonly string[],
  options: ProfileOptions,
): Promise<ProfileRun> {
  const { command, shown } = await readCommand(unlocked, words);
  const heaptrack = options.heap ? await findHeaptrack(unlocked) : null;
  const { signal, stop, onEvent, timeoutSeconds } = options;
  const timeoutMs = timeoutSeconds && timeoutSeconds * 1000;
  const waiting = { onEvent, signal: AbortSignal.any([signal, stop].flatMap((one) => one ?? [])) };
  return whileMeasuring(unlocked, waiting, async (target) => {
    const { hardware } = await detectHardware(target, waiting.signal);
    const subject = subjectOf(shown);
    onEvent?.({ type: "status", message: `Recording ${subject}` });
    const replay = heaptrack && options.input && new InputReplay(options.input);
    const recording = await recordCommand(target, command, {
      ...options,
      timeoutMs,
      input: replay?.first ?? options.input,
    });
    const { profile, exit, stopped, seconds, warnings, ...facts } = recording;
    const ran = { argv: shown, exitCode: exit.code, signal: exit.signal, stopped, seconds };
    warnings.unshift(...endingWarnings(ran, stop), ...(usesGpu(profile) ? [gpuWarning(true)] : []));

    let heap: HeapReport | null = null;
    const input = replay?.second();
    if (heaptrack && !stop?.aborted && input !== null) {
      onEvent?.({ type: "status", message: "Running it again under heaptrack" });
      ({ heap } = await trackCommand(target, heaptrack, command, {
        signal,
        stop,
        timeoutMs,
        input,
      }));
      warnings.push(...heapWarnings(heap, profile));
    } else if (heaptrack) {
      const cause =
        input === null ? "its input was too long to give it again" : "it was interrupted";
      warnings.push({
        id: "no-heap",
        message: `The program did not run again for --heap: ${cause}.`,
      });
    }
    options.onProfile?.(profile);
    return profileRunOf({ ...facts, subject, hardware, command: ran, heap, warnings }, profile);
  });
}

/** The words after `--`. */
export function readCommand(target: Target, words: readonly string[]): Promise<Program> {
  return readProgram(target, words, false).catch((error: unknown) => {
    if (!(error instanceof InputError)) throw error;
    const fix =
      "After --, give a program's path or its name on PATH, and then its arguments. For a shell's line, use: -- sh -c '...'";
    throw new InputError(error.code, error.message, fix);
  });
}

/** A command in a few words. */
export function subjectOf(argv: readonly string[]): string {
  const [program = "", ...args] = argv.slice(argv.findIndex((word) => !ASSIGNMENT.test(word)));
  const line = [basename(program), ...args].join(" ").replace(/\s+/g, " ");
  return line.length > SUBJECT_CHARS ? `${line.slice(0, SUBJECT_CHARS - 1)}…` : line;
}

function endingWarnings(
  { exitCode, signal, stopped }: ProfiledCommand,
  stop?: AbortSignal,
): Warning[] {
  if (!stopped && exitCode === 0) return [];
  const ending = stopped
    ? `was stopped by ${stop?.aborted ? "Ctrl-C" : "--timeout"}`
    : signal
      ? `was killed by ${signal}`
      : `exited with status ${exitCode}`;
  const message = `The program ${ending}. This is its profile up to then.`;
  return [{ id: stopped ? "command-stopped" : "command-failed", message }];
}

function heapWarnings(heap: HeapReport | null, { threads }: Profile): Warning[] {
  if (!heap) {
    const message =
      "heaptrack saw nothing: it cannot enter a static program, or one that is set-user-id.";
    return [{ id: "no-heap", message }];
  }
  const names = new Set(threads.map((thread) => thread.replace(/ \d+$/, "")));
  const wrapped = ["sh", "bash", "cargo", "make", "npm"].some((name) => names.has(name));
  const message =
    "heaptrack follows only the first process. If that starts the program of interest, name that program itself.";
  return wrapped ? [{ id: "heap-of-wrapper", message }] : [];
}

const MAX_KEPT_BYTES: number = 64 * MIB;

/** Gives a program's second run the input that its first one got. */
class InputReplay {
  readonly first: PassThrough = new PassThrough();
  readonly #source: NodeJS.ReadableStream;
  readonly #chunks: Buffer[] = [];
  #sizeBytes = 0;

  constructor(source: NodeJS.ReadableStream) {
    this.#source = source;
    source.pipe(this.first);
    source.on("data", (chunk: Buffer | string) => {
      this.#sizeBytes += chunk.length;
      if (this.#sizeBytes <= MAX_KEPT_BYTES) this.#chunks.push(Buffer.from(chunk));
    });
  }

  /** `null` if there was too much to keep. */
  second(): Readable | null {
    this.#source.unpipe(this.first).pause();
    return this.#sizeBytes <= MAX_KEPT_BYTES ? Readable.from(this.#chunks) : null;
  }
}
