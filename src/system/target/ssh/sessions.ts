/** Programs with streams. Each has an ssh session, opened ahead so that it starts at once. */
import { PassThrough, type Readable, Transform } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { neverStarted } from "../local-process.ts";
import type { Child, Command, Exit } from "../target.ts";
import type { Connection } from "./connection.ts";
import { sessionError } from "./failures.ts";
import { BAD_ARGUMENT, exitOf, KILLED } from "./jobs.ts";
import { MarkReader } from "./marks.ts";
import { holdsNul, jobLine, REMOTE_COMMAND, sessionLine } from "./scripts.ts";

/** sshd allows 10 by default. One is the connection's own, one is spare, and some are closing. */
const MAX_RUNNING = 6;
/** Only a process that has left its session holds the pipes for longer. */
const EXIT_WAIT_MS = 30_000;

interface Session {
  ssh: Child;
  stdout: Readable;
  stderr: Readable;
  /** The job's process id; `null` if the session ended first. */
  started: Promise<string | null>;
  /** The note that ends a job; `null` if it was killed. */
  ended: Promise<string | null>;
}

export class Sessions {
  readonly #connection: Connection;
  readonly #root: string;
  readonly #queue: (() => void)[] = [];
  #running = 0;
  #spare: Session | null = null;

  constructor(connection: Connection, root: string) {
    this.#connection = connection;
    this.#root = root;
  }

  /** The login shell's start-up files then run while nothing is measured. */
  prepare(): void {
    if (this.#spare || this.#connection.lost.aborted) return;
    const spare = this.#open();
    this.#spare = spare;
    // sshd may refuse it while the others run, or close it for being idle.
    void spare.ssh.exited.then(() => {
      if (this.#spare === spare) this.#spare = null;
    });
  }

  spawn(command: Command): Child {
    if (holdsNul(command)) return neverStarted(BAD_ARGUMENT.startError ?? "");
    const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
    const killing = new AbortController();
    const exited = (async (): Promise<Exit> => {
      if (this.#running++ >= MAX_RUNNING) await new Promise<void>((go) => this.#queue.push(go));
      try {
        return await this.#run(command, { stdin, stdout, stderr }, killing.signal);
      } finally {
        this.#running--;
        this.#queue.shift()?.();
        // As a local child's, output that nobody reads is dropped.
        const streams = [stdout, stderr].map((stream) => stream.end());
        for (const stream of streams) if (!isRead(stream)) stream.resume();
        const drained = streams.map((stream) => finished(stream).catch(() => {}));
        if (!killing.signal.aborted)
          await Promise.race([Promise.all(drained), aborted(killing.signal)]);
      }
    })();
    return { pid: null, stdin, stdout, stderr, exited, kill: () => killing.abort() };
  }

  async #run(
    command: Command,
    streams: Record<"stdin" | "stdout" | "stderr", PassThrough>,
    killing: AbortSignal,
  ): Promise<Exit> {
    const connection = this.#connection;
    if (killing.aborted || connection.lost.aborted) return KILLED;
    const { ssh, stdout, stderr, started, ended } = this.#spare ?? this.#open();
    this.#spare = null;
    this.prepare();
    ssh.stdin.write(`${jobLine(command)}\n`);
    streams.stdin.pipe(ssh.stdin);
    stdout.pipe(streams.stdout, { end: false });
    stderr.pipe(streams.stderr, { end: false });

    let over = false;
    const stopped = async (): Promise<null> => {
      const pid = await started;
      // The answer says that the target is still there, and that the job is not.
      await connection.ask("kill", pid ?? "none").catch(() => {});
      if (pid === null) connection.fail(sessionError(connection.destination));
      return null;
    };
    const whole = Promise.all([ended, finished(stdout).catch(() => {})]);
    const asked = aborted(killing).then(async () => {
      if (over) return null;
      for (const stream of [stdout, stderr]) stream.unpipe().resume();
      await stopped();
      // Its pipes close once it has given its memory back, which the next program may need.
      await Promise.race([whole, sleep(EXIT_WAIT_MS, null, { ref: false })]);
      return null;
    });
    const note = await Promise.race([
      whole.then(([last]) => last ?? (killing.aborted ? asked : stopped())),
      asked,
    ]);
    over = true;
    ssh.kill();
    return exitOf(note);
  }

  #open(): Session {
    const { jobMark, lost } = this.#connection;
    const ssh = this.#connection.channel([], REMOTE_COMMAND);
    lost.addEventListener("abort", ssh.kill);
    void ssh.exited.then(() => lost.removeEventListener("abort", ssh.kill));
    ssh.stdin.write(sessionLine(this.#root));
    const [out, err] = [unmarked(ssh.stdout, jobMark), unmarked(ssh.stderr, jobMark)];
    return { ssh, stdout: out.stream, stderr: err.stream, started: err.first, ended: err.second };
  }
}

/** What a job prints between its two marks. Before them come banners, and after them ssh's words. */
function unmarked(
  source: Readable,
  mark: string,
): { stream: Readable; first: Promise<string | null>; second: Promise<string | null> } {
  const reader = new MarkReader(mark);
  const awaited: ((note: string | null) => void)[] = [];
  const note = (): Promise<string | null> => new Promise((resolve) => awaited.push(resolve));
  const [first, second] = [note(), note()];
  const stream = new Transform({
    transform(chunk: Buffer, _, done): void {
      for (const piece of reader.read(chunk)) {
        if (typeof piece === "string") awaited.shift()?.(piece);
        else if (awaited.length === 1) this.push(piece);
      }
      done();
    },
    flush(done): void {
      if (awaited.length === 1) this.push(reader.rest);
      for (const resolve of awaited) resolve(null);
      done();
    },
  });
  source.once("close", () => stream.end()).pipe(stream, { end: false });
  return { stream, first, second };
}

function isRead(stream: Readable): boolean {
  return stream.listenerCount("data") + stream.listenerCount("readable") > 0;
}

function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve()));
}
