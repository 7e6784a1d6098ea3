/** `profile --from`. */
import { basename } from "node:path";
import { InputError } from "../../system/errors.ts";
import { decodeText } from "../../system/text-file.ts";
import { KIB } from "../../system/units.ts";
import { detectHost } from "../../hardware/host.ts";
import { importFile } from "./import/import.ts";
import { perfScriptText } from "./import/perf/data.ts";
import type { ProfileRun } from "./kind.ts";
import { localTarget } from "../../system/target/local.ts";
import type { Target } from "../../system/target/target.ts";
import type { ProfileOptions } from "./options.ts";
import { profileRunOf } from "./stored-run.ts";
import type { Kinds } from "../../runs/kind.ts";
import type { TimedRun } from "../bench/kind.ts";

export type Source =
  { kind: "file"; path: string } | { kind: "stored"; run: ProfileRun } | { kind: "winner" };

const HEAD_BYTES: number = 64 * KIB;
const OURS = /^\s*\{[^]*"llamatach":\s*"/;
/** JSON, or llama-bench's rows among its log lines. Only reading it tells for sure. */
const MAYBE_RUN = /^\s*[[{]|n_prompt/;

/**
 * The content decides, never the name. Runs are this machine's, and profilers' files the target's.
 * Flags that ask for a recording rule out a stored profile as `last`.
 */
export async function readSource(
  target: Target,
  from: string,
  records: boolean = false,
): Promise<Source> {
  if (from === "-") return { kind: "file", path: from };
  const path = target.resolve(from);
  const [head, there] = await Promise.all([
    headOf(localTarget, from),
    target.remote && headOf(target, from),
  ]);
  if (head === null ? typeof there === "string" : !MAYBE_RUN.test(head))
    return { kind: "file", path };
  const { findBaseline } = await import("../../runs/baselines.ts");
  const { hasWinner, TIMED_KINDS } = await import("../bench/kind.ts");
  const { profileKind } = await import("./kind.ts");
  const kinds: Kinds<ProfileRun | TimedRun> = [profileKind, ...TIMED_KINDS];
  const usable = (one: ProfileRun | TimedRun): boolean =>
    one.kind === "profile" ? !records : hasWinner(one);
  const name = head === null ? from : localTarget.resolve(from);
  const run = await findBaseline(name, kinds, { usable }).catch((error: unknown) => {
    if (head !== null && !OURS.test(head)) return null;
    if (!(error instanceof InputError) || error.code !== "run-not-found" || from === "last")
      throw error;
    const fix = "Give a profiler's file, - for the standard input, or an id from `llamatach runs`.";
    throw new InputError(error.code, `There is no file or run "${from}".`, fix);
  });
  if (!run) return { kind: "file", path };
  return run.kind === "profile" ? { kind: "stored", run } : { kind: "winner" };
}

/** `null` where nothing exists. Empty for a pipe, which cannot be read twice, or a file that cannot be read. */
async function headOf(machine: Target, name: string): Promise<string | null> {
  const path = machine.resolve(name);
  const [file] = await machine.stat([path]).catch(() => []);
  if (file?.kind !== "file") return file === null ? null : "";
  return machine.read(path, 0, HEAD_BYTES).then(decodeText, () => "");
}

export async function importProfile(
  target: Target,
  path: string,
  { input, event, signal, onEvent, onScript, onProfile }: ProfileOptions,
): Promise<ProfileRun> {
  const source = path === "-" ? (input as AsyncIterable<Buffer> | undefined) : path;
  if (source === undefined) {
    const fix = "Pipe a profile in, such as `perf script | llamatach profile --from -`.";
    throw new InputError("profile-empty", "Nothing is on the standard input.", fix);
  }
  // The file may be any machine's, so this one's GPUs are not worth their slow probes.
  const [{ cpu, memory }, { release }, read] = await Promise.all([
    detectHost(target, signal),
    target.system(),
    importFile(target, source, { signal, onEvent, event }),
  ]);
  const { format, profile, counters, peakResidentBytes, heap, warnings } = read;
  if (onScript && (await isPerfData(target, path)))
    await onScript(perfScriptText(target, path, { signal }));
  if (profile) onProfile?.(profile);
  const system = {
    platform: target.platform,
    release,
    ...(target.remote && { target: target.remote.name }),
  };
  const facts = {
    subject: path === "-" ? "standard input" : basename(path),
    hardware: { system, cpu, memory, gpus: [] },
    importedFrom: format,
    // A tool's record of its command may hold a key.
    counters: counters ? [{ phase: null, report: { ...counters, command: null } }] : [],
    peakResidentBytes,
    heap: heap && { ...heap, command: null },
    warnings,
  };
  return profileRunOf(facts, profile);
}

/** And in a plain file, which perf can read again. */
async function isPerfData(target: Target, path: string): Promise<boolean> {
  const [file] = path === "-" ? [] : await target.stat([path]);
  return file?.kind === "file" && (await target.read(path, 0, 8)).toString() === "PERFILE2";
}
