import { join } from "node:path";
import { messageOf, WorkError } from "../../../system/errors.ts";
import type { Warning } from "../../../system/events.ts";
import { formatBytes, formatDuration, GIB } from "../../../system/units.ts";
import { writeWhole } from "../../../system/store/whole-file.ts";
import type { Target } from "../../../system/target/target.ts";
import type { CounterReport } from "../stacks/counter-report.ts";
import { perfScriptText, readPerfData } from "../import/perf-data.ts";
import { type Attachment, attachPerf } from "./perf-attachment.ts";
import { clockOffsetNs } from "./perf-clock.ts";
import { countEvents } from "./perf-counters.ts";
import type { Perf } from "./perf-probe.ts";
import type { CallGraph, RecordOptions } from "./recording.ts";
import type { PhaseWindow, Sampler } from "./sampler.ts";
import { errorText, type ToolResult, finished } from "./tool.ts";

/** 65,000 samples with their stacks, which put each share within half a point. */
const MAX_RECORDING_BYTES: number = 4 * GIB;
const SIZE_POLL_MS = 500;

export class PerfSampler implements Sampler {
  readonly attachesFirst = true;
  readonly #target: Target;
  readonly #perf: Perf;
  readonly #folder: string;
  readonly #file: string;
  readonly #options: RecordOptions;
  readonly #callGraph: CallGraph;
  readonly #frequency: number;
  readonly #warnings: Warning[] = [];
  #attachment: Attachment | null = null;
  #ended: ToolResult | null = null;
  #sizeWatch: NodeJS.Timeout | undefined;

  constructor(target: Target, perf: Perf, folder: string, options: RecordOptions) {
    this.#target = target;
    this.#perf = perf;
    this.#folder = folder;
    this.#file = join(folder, "perf.data");
    this.#options = options;
    this.#callGraph = options.callGraph ?? "dwarf";
    this.#frequency = options.frequency ?? defaultFrequency(this.#callGraph, options.cpuSeconds);
  }

  async attach(pid: number): Promise<void> {
    const { privilege, record } = this.#perf;
    const { signal } = this.#options;
    // perf writes into an empty file that is already there, which so stays the user's.
    if (privilege.raised)
      await finished(this.#target.spawn({ argv: ["touch", this.#file] }), signal);
    const rate = ["-F", String(this.#frequency)];
    this.#attachment = await attachPerf(
      privilege,
      [...record, ...rate, "-o", this.#file],
      pid,
      signal,
    );
    if (!this.#attachment.began) throw failed(await this.#attachment.stop());
    const startedMs = performance.now();
    this.#sizeWatch = setInterval(() => void this.#limitSize(startedMs), SIZE_POLL_MS);
  }

  enter(): Promise<void> {
    return Promise.resolve();
  }

  count(pid: number): Promise<() => Promise<CounterReport>> {
    return countEvents(this.#perf, pid, this.#options);
  }

  async stop(): Promise<void> {
    clearInterval(this.#sizeWatch);
    this.#ended = (await this.#attachment?.stop()) ?? null;
  }

  async read(windows: PhaseWindow[] | null): ReturnType<Sampler["read"]> {
    const { path, kernel } = this.#perf;
    const { signal, onEvent, keepAs, onScript } = this.#options;
    // Its status says nothing: when the program ends first, perf ends itself with a signal.
    if (this.#ended && !/Captured and wrote/.test(this.#ended.stderr)) throw failed(this.#ended);
    const reading = { signal, onEvent, perf: [path], ...(await this.#kernelSymbols()) };
    const phases =
      windows && ({ windows: await this.#onPerfClock(windows), outside: "load" } as const);
    const { profile, warnings } = await readPerfData(this.#target, this.#file, {
      ...reading,
      ...phases,
    });
    if (profile) await onScript?.(perfScriptText(this.#target, this.#file, reading));
    if (keepAs !== undefined) await this.#keep(keepAs);
    // Lowering default frequency rate from 4000 to 1000, or: Throttling from 4000 to 1000.
    const lowered = / from [\d,]+ to ([\d,]+)/.exec(this.#ended?.stderr ?? "")?.[1];
    const frequency = lowered ? Number(lowered.replaceAll(",", "")) : this.#frequency;
    const recorder = { tool: "perf", frequency, callGraph: this.#callGraph, kernel } as const;
    return { profile, recorder, warnings: [...this.#warnings, ...warnings] };
  }

  async #onPerfClock(windows: readonly PhaseWindow[]): Promise<PhaseWindow[]> {
    const file = join(this.#folder, "clock.data");
    const offsetNs = await clockOffsetNs(this.#perf, file, this.#options.signal);
    return windows.map(({ phase, startNs, endNs }) => ({
      phase,
      startNs: startNs + offsetNs,
      endNs: endNs + offsetNs,
    }));
  }

  /** Only root sees the kernel's addresses, and the recording is read as the user. */
  async #kernelSymbols(): Promise<{ kallsyms?: string }> {
    const { privilege } = this.#perf;
    if (!privilege.raised) return {};
    const kallsyms = join(this.#folder, "kallsyms");
    const copy = ["/bin/sh", "-c", 'umask 022; cat /proc/kallsyms > "$0"', kallsyms];
    const { code } = await finished(privilege.spawn(copy), this.#options.signal);
    return code === 0 ? { kallsyms } : {};
  }

  async #keep(path: string): Promise<void> {
    try {
      // It holds copies of the program's stack, so only its owner may read it.
      const { signal } = this.#options;
      await writeWhole(path, this.#target.stream(this.#file), { signal, mode: 0o600 });
    } catch (error) {
      this.#options.signal?.throwIfAborted();
      const message = `The recording could not be kept. ${messageOf(error)}`;
      this.#warnings.push({ id: "recording-not-kept", message });
    }
  }

  async #limitSize(startedMs: number): Promise<void> {
    const [file] = await this.#target.stat([this.#file]).catch(() => []);
    if ((file?.sizeBytes ?? 0) < MAX_RECORDING_BYTES || this.#warnings.length > 0) return;
    const after = formatDuration((performance.now() - startedMs) / 1000);
    const message = `The recording reached ${formatBytes(MAX_RECORDING_BYTES)} after about ${after}, and the rest of the run is not in it. Lower --freq from ${this.#frequency}, or use --call-graph fp.`;
    this.#warnings.push({ id: "recording-cut", message });
    await this.stop();
  }
}

function failed(ended: ToolResult): WorkError {
  const fix = /No space|quota|too large/i.test(ended.stderr)
    ? "Point TMPDIR at a disk with more room, or lower --freq."
    : "Try a lower --freq, or --call-graph fp.";
  return new WorkError("perf-failed", `perf record failed. ${errorText(ended)}`, fix);
}

/**
 * Each costs a few percent of the speed in a virtual machine, where a timer's interrupt is slow. A
 * `dwarf` sample also writes 64 KiB of stack; any other, about a hundred bytes.
 */
const USUAL_HZ: Readonly<Record<CallGraph, number>> = { dwarf: 79, fp: 199, none: 199 };
const LEAST_HZ = 11;
/** These put each share within about a point, in 650 MB. */
const ENOUGH_SAMPLES = 10_000;

/** Rates are odd numbers, so as not to beat with a program's own timers. */
export function defaultFrequency(callGraph: CallGraph, cpuSeconds = 0): number {
  const enough = callGraph === "dwarf" ? ENOUGH_SAMPLES / cpuSeconds : Infinity;
  return Math.max(LEAST_HZ, Math.floor(Math.min(USUAL_HZ[callGraph], enough)) | 1);
}
