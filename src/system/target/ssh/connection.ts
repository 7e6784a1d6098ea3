/** One ssh connection: a shell on the target that answers questions, and a socket to share it by. */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import type { Socket } from "node:net";
import { join } from "node:path";
import { systemCode } from "../../errors.ts";
import { makeScratch } from "../local-files.ts";
import { spawnLocal } from "../local-process.ts";
import type { Child, Exit, Held } from "../target.ts";
import { connectError, forwardingError, lostError } from "./failures.ts";
import { MarkReader } from "./marks.ts";
import { agentLine, REMOTE_COMMAND, words } from "./scripts.ts";

export interface ConnectOptions {
  /** Folders to put before the target's `PATH`. */
  path?: readonly string[] | undefined;
  /** ssh may ask on the terminal, for a password or about a new host key. */
  interactive?: boolean | undefined;
  /** After this long without input, the target ends all that runs there. */
  silenceSeconds?: number | undefined;
  signal?: AbortSignal | undefined;
}

export interface Answer {
  status: number;
  data: Buffer;
}

const HEARTBEAT_MS = 1000;
const SILENCE_SECONDS = 30;
const CLOSE_MS = 3000;
const KEPT_LOG_CHARS = 8000;
/** Whatever the user's config says, there is no terminal, and nothing else is run or forwarded. */
const PLAIN = [
  "RequestTTY=no",
  "RemoteCommand=none",
  "PermitLocalCommand=no",
  "ClearAllForwardings=yes",
  "ForwardX11=no",
];

export class Connection {
  readonly destination: string;
  readonly jobMark: string = randomBytes(16).toString("hex");
  readonly #mark: string = randomBytes(16).toString("hex");
  readonly #folder: Held & { path: string };
  readonly #ssh: ChildProcessWithoutNullStreams;
  readonly #closed: Promise<Exit>;
  readonly #loss = new AbortController();
  readonly #waiting = new Map<string, [(answer: Answer) => void, (error: unknown) => void]>();
  #queued: string[] = [];
  #lastId = 0;
  #log = "";
  /** The shell has answered. */
  #ready = false;

  static async open(destination: string, options: ConnectOptions): Promise<Connection> {
    // A socket's path may be 104 bytes at most, and macOS's own temporary folder takes half.
    const folder = await makeScratch("/tmp").catch(() => makeScratch());
    return new Connection(destination, folder, options);
  }

  private constructor(
    destination: string,
    folder: Held & { path: string },
    { path = [], interactive, silenceSeconds = SILENCE_SECONDS }: ConnectOptions,
  ) {
    this.destination = destination;
    this.#folder = folder;
    // Each session listens for the loss.
    setMaxListeners(0, this.lost);
    const args = this.#args([
      "ControlMaster=yes",
      "ControlPersist=no",
      "ConnectTimeout=10",
      "ServerAliveInterval=5",
      `ServerAliveCountMax=${Math.ceil(silenceSeconds / 10)}`,
      "LogLevel=INFO",
      ...(interactive ? [] : ["BatchMode=yes"]),
    ]);
    // It stays on the terminal, to ask there, but must outlive Ctrl-C to clear the target.
    const ignoringCtrlC = ["-c", `trap '' INT; exec "$@"`, "sh", "ssh"];
    this.#ssh = spawn("/bin/sh", [...ignoringCtrlC, ...args, "--", destination, REMOTE_COMMAND]);
    this.#ssh.stdin.on("error", () => {});
    this.#ssh.stdin.write(
      agentLine({ mark: this.#mark, jobMark: this.jobMark, path, silenceSeconds }),
    );
    this.#ssh.stderr.setEncoding("utf8").on("data", (text: string) => this.#onStderr(text));
    const beat = setInterval(() => this.#ssh.stdin.write("\n"), HEARTBEAT_MS);
    this.lost.addEventListener("abort", () => clearInterval(beat));
    this.#closed = this.#exit();
    this.#listen();
    void this.#closed.then((exit) => {
      this.fail(this.#ready ? lostError(destination) : connectError(destination, exit, this.#log));
    });
  }

  /** Aborts, with the error as its reason, before anything that the loss made fail does. */
  get lost(): AbortSignal {
    return this.#loss.signal;
  }

  /** Calls `lt_QUESTION`. All that are asked in one turn of the event loop travel together. */
  ask(question: string, ...args: string[]): Promise<Answer> {
    if (args.some((text) => text.includes("\0")))
      return Promise.resolve({ status: 1, data: Buffer.from("No such file or directory") });
    const id = this.newId();
    if (this.#queued.length === 0) setImmediate(() => this.#flush());
    this.#queued.push(`lt_${question} ${words(args)}; lt_said ${id} $?`);
    return this.answer(id);
  }

  newId(): string {
    return String(++this.#lastId);
  }

  /** A line for the shell to run in the background. One that is cut short does nothing. */
  send(line: string): void {
    this.#ssh.stdin.write(`{ ${line}; }\n`);
  }

  answer(id: string): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.lost.aborted) reject(this.lost.reason);
      else this.#waiting.set(id, [resolve, reject]);
    });
  }

  /** Another channel on this connection. It never falls back on a connection of its own. */
  channel(flags: readonly string[], ...command: string[]): Child {
    const args = this.#args(["ControlMaster=no", "ProxyCommand=false", "BatchMode=yes"]);
    return spawnLocal({ argv: ["ssh", ...args, ...flags, "--", this.destination, ...command] });
  }

  /** Gives the connection up. */
  fail(error: Error): void {
    this.#loss.abort(error);
    for (const [, reject] of this.#waiting.values()) reject(this.lost.reason);
    this.#waiting.clear();
    this.#ssh.stdin.end();
    setTimeout(() => this.#ssh.kill(), CLOSE_MS).unref();
  }

  /** Waits until the target has ended every process and removed every temporary file. */
  async close({ now = false }: { now?: boolean } = {}): Promise<void> {
    this.fail(lostError(this.destination));
    if (now) this.#ssh.kill();
    await this.#closed;
    await this.#folder.release();
  }

  /** When all has ended well: the target tidies up by itself, and nobody waits a round trip for it. */
  leave(): Promise<void> {
    this.fail(lostError(this.destination));
    for (const handle of [this.#ssh, this.#ssh.stdout as Socket, this.#ssh.stderr as Socket])
      handle.unref();
    return this.#folder.release();
  }

  #args(options: readonly string[]): string[] {
    const socket = join(this.#folder.path, "s").replaceAll("%", "%%");
    return ["-S", socket, ...[...PLAIN, ...options].flatMap((option) => ["-o", option])];
  }

  #flush(): void {
    this.send(["read -r lt_turn <&5", ...this.#queued, "echo >&5"].join("; "));
    this.#queued = [];
  }

  #listen(): void {
    const reader = new MarkReader(this.#mark);
    let chunks: Buffer[] = [];
    this.#ssh.stdout.on("data", (chunk: Buffer) => {
      for (const piece of reader.read(chunk)) {
        if (typeof piece !== "string") {
          chunks.push(piece);
          continue;
        }
        const [id = "", status] = piece.split(" ");
        this.#waiting.get(id)?.[0]({ status: Number(status), data: Buffer.concat(chunks) });
        this.#waiting.delete(id);
        chunks = [];
        this.#ready = true;
      }
    });
    // The shell may end while a session keeps ssh alive.
    this.#ssh.stdout.once("end", () => this.#ready && this.fail(lostError(this.destination)));
  }

  #onStderr(text: string): void {
    this.#log = (this.#log + text).slice(-KEPT_LOG_CHARS);
    if (this.#log.includes("open failed: administratively prohibited") && this.#ready)
      this.fail(forwardingError(this.destination));
  }

  #exit(): Promise<Exit> {
    return new Promise((resolve) => {
      this.#ssh.once("error", (error) => {
        resolve({ code: null, signal: null, startError: systemCode(error) ?? error.message });
      });
      // A ProxyCommand may hold the pipes open.
      this.#ssh.once("exit", () => {
        setTimeout(() => [this.#ssh.stdout, this.#ssh.stderr].map((s) => s.destroy()), 200).unref();
      });
      this.#ssh.once("close", (code, signal) => {
        const missing = code === 127 && /exec: ssh: /.test(this.#log);
        resolve({ code, signal, startError: missing ? "ENOENT" : null });
      });
    });
  }
}
