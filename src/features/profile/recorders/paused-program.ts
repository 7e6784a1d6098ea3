/** A program that waits at its start, so that a recorder misses nothing of it. */
import { constants } from "node:os";
import { PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { MemoryMeter } from "../../../system/target/peak-memory.ts";
import { protectedVariables } from "../../../system/target/command-words.ts";
import type { Child, Command, Exit, Target } from "../../../system/target/target.ts";
import { finished } from "./run-tool.ts";
import { KIB } from "../../../system/units.ts";

/** Says its id, waits for a line, and becomes the program. A shell reads no further than the line. */
const GATE = 'echo "$$"; read -r _ && exec "$@"';
/** Time to end well after a signal, and for the kernel to unmap a large model. */
const GRACE_MS = 5000;

export class PausedProgram {
  /** The program as its owner sees it. Killing it this way still gives its peak memory. */
  readonly child: Child;
  /** On the target. `null` if not even the shell started. */
  readonly pid: Promise<number | null>;
  readonly #target: Target;
  readonly #outer: Child;
  readonly #input = new PassThrough();
  #watch: PeakWatch | null = null;
  #peakBytes: number | null = null;
  #ended = false;

  constructor(target: Target, command: Command, meter: MemoryMeter | null) {
    this.#target = target;
    const gate = ["/bin/sh", "-c", GATE, "llamatach", ...protectedVariables(target, command)];
    const argv = [...(meter?.prefix ?? []), ...gate, ...command.argv];
    const outer = target.spawn({ ...command, argv });
    this.#outer = outer;
    const stdout = new PassThrough();
    this.pid = new Promise((resolve) => {
      outer.stdout.once("data", (line: Buffer) => {
        outer.stdout.pipe(stdout, { end: false });
        const pid = Number(line.toString());
        if (!meter) this.#watch = new PeakWatch(target, pid);
        resolve(pid);
      });
      void outer.exited.then(() => resolve(null));
    });
    const exited = outer.exited.then(async (exit): Promise<Exit> => {
      this.#ended = true;
      stdout.end();
      const report = await meter?.read().catch(() => null);
      this.#peakBytes = report?.peakBytes ?? this.#watch?.stop() ?? null;
      // `time` turns a signal into a status of its own.
      const [signal] =
        Object.entries(constants.signals).find(([, n]) => n === report?.signal) ?? [];
      return signal ? { ...exit, code: null, signal } : exit;
    });
    const kill = (): void => void this.end("KILL");
    this.child = { pid: outer.pid, stdin: this.#input, stdout, stderr: outer.stderr, exited, kill };
  }

  /** Once it has exited. */
  get peakBytes(): number | null {
    return this.#peakBytes;
  }

  start(): void {
    this.#outer.stdin.write("\n");
    this.#input.pipe(this.#outer.stdin);
  }

  /** Signals the program alone, and after a while ends all that is left. */
  async end(signal: "INT" | "TERM" | "KILL"): Promise<void> {
    const pid = await this.pid;
    await this.#watch?.look();
    if (pid !== null && !this.#ended) {
      const argv = ["/bin/sh", "-c", 'kill -s "$0" "$1"', signal, String(pid)];
      await finished(this.#target.spawn({ argv }), undefined);
      await Promise.race([this.#outer.exited, sleep(GRACE_MS, null, { ref: false })]);
    }
    this.#outer.kill();
  }
}

/** On another machine each look starts a program. */
const POLL_MS = { local: 50, remote: 500 } as const;

/** Peak memory on a Linux with no `time` program. It misses what is added after its last look. */
class PeakWatch {
  readonly #target: Target;
  readonly #pid: number;
  readonly #timer: NodeJS.Timeout;
  #peakBytes = 0;

  constructor(target: Target, pid: number) {
    this.#target = target;
    this.#pid = pid;
    this.#timer = setInterval(() => void this.look(), POLL_MS[target.remote ? "remote" : "local"]);
  }

  /** At the largest of the process and its descendants, as `time` reports. */
  async look(): Promise<void> {
    for (let pids = [String(this.#pid)]; pids.length > 0; ) {
      const paths = pids.flatMap((pid) => [
        `/proc/${pid}/status`,
        `/proc/${pid}/task/${pid}/children`,
      ]);
      const texts = await this.#target.readTexts(paths).catch(() => []);
      for (const text of texts) {
        const peakKib = Number(/^VmHWM:\s*(\d+) kB/m.exec(text ?? "")?.[1] ?? 0);
        this.#peakBytes = Math.max(this.#peakBytes, peakKib * KIB);
      }
      pids = texts.flatMap((text, index) => (index % 2 === 1 && text?.match(/\d+/g)) || []);
    }
  }

  stop(): number | null {
    clearInterval(this.#timer);
    return this.#peakBytes || null;
  }
}
