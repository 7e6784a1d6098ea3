import type { Readable, Writable } from "node:stream";

export interface Command {
  /** The program and its arguments. No shell ever sees them. */
  argv: readonly string[];
  /** Added to the target's environment; `undefined` removes a variable. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
  cwd?: string | undefined;
  /** It may start process groups of its own, as `timeout` does. On Linux they end with it. */
  startsGroups?: boolean | undefined;
}

export interface Exit {
  code: number | null;
  signal: string | null;
  /** Why the program never started, such as `ENOENT`. */
  startError: string | null;
  /** How long it ran by another machine's own clock; `null` if that machine cannot say. */
  seconds?: number | null;
}

export interface Child {
  /** `null` on another machine. */
  readonly pid: number | null;
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Settles once the process has ended and its output is drained. Never rejects. */
  readonly exited: Promise<Exit>;
  /** Ends the process and everything that it started. */
  readonly kill: () => void;
}

export interface Outcome extends Exit {
  stdout: string;
  stderr: string;
  timedOut: boolean;
}

export interface RunLimits {
  timeoutMs: number;
  signal?: AbortSignal | undefined;
}

export interface FileFacts {
  kind: "file" | "folder" | "other";
  sizeBytes: number;
  modifiedMs: number;
  executable: boolean;
  /** The path with every link followed. */
  realPath: string;
}

/** What the operating system says of itself without any probe. */
export interface SystemFacts {
  release: string;
  cpuName: string | null;
  logicalCpus: number;
  /** CPUs in this process's affinity mask. */
  allowedCpus: number;
  totalMemoryBytes: number;
  freeMemoryBytes: number;
  /** Milliseconds since boot, summed over all CPUs. */
  cpuBusyMs: number;
  cpuIdleMs: number;
}

/** Something held that must be given back. */
export interface Held {
  release(): Promise<void>;
}

/** A llamatach on another machine, and the Node that runs it. */
export interface Install {
  node: string;
  /** The folder of its built files, with a final slash. */
  dist: string;
  version: string;
}

export interface Remote {
  /** As the user named it. */
  name: string;
  /** Keeps what is cached of one machine from being taken for another's. */
  identity: string;
  /** A process there that lives as long as the connection. */
  pid: number;
  install: Install | null;
}

/**
 * The machine where things run. Small questions come in batches, since a round trip to another
 * machine may take 50 ms.
 */
export interface Target {
  readonly platform: NodeJS.Platform;
  readonly arch: string;
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly homeFolder: string;
  /** Missing for this machine. */
  readonly remote?: Remote;

  spawn(command: Command): Child;
  /** Runs short commands side by side. A failure is an outcome; only an abort rejects. */
  run(commands: readonly Command[], limits: RunLimits): Promise<Outcome[]>;
  /** Every executable of this name on `PATH`, in order. */
  which(name: string): Promise<string[]>;
  system(): Promise<SystemFacts>;

  /** Makes a path absolute, and expands a leading `~`. */
  resolve(path: string): string;
  /** Follows links. `null` where nothing exists; rejects when access is denied. */
  stat(paths: readonly string[]): Promise<(FileFacts | null)[]>;
  /** Small text files, `null` where unreadable. */
  readTexts(paths: readonly string[]): Promise<(string | null)[]>;
  /** The sorted names in each folder, `null` where unreadable. */
  list(folders: readonly string[]): Promise<(string[] | null)[]>;
  /** Up to `lengthBytes`; fewer only at the end of the file. */
  read(path: string, offset: number, lengthBytes: number): Promise<Buffer>;
  /** A whole file, or a pipe. */
  stream(path: string): Readable;
  /** SHA-256 in hex, streamed. */
  hash(
    path: string,
    onProgress?: (doneBytes: number) => void,
    signal?: AbortSignal,
  ): Promise<string>;
  /** Copies a file from this machine to the target, and makes its folder. */
  copy(
    localPath: string,
    path: string,
    onProgress?: (doneBytes: number) => void,
    signal?: AbortSignal,
  ): Promise<void>;
  /** Gives an existing file a second name without copying it. */
  link(existing: string, path: string): Promise<void>;
  /** With the folders above it. One that exists is no error. */
  makeFolder(path: string): Promise<void>;
  /** Files and links, never a folder. One that is absent is no error. */
  remove(paths: readonly string[]): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  /** An empty folder that is removed on release, or when this process dies. */
  scratch(): Promise<Held & { path: string }>;

  /** A free loopback port on the target, and the port on this machine that reaches it. */
  forward(): Promise<Held & { port: number; localPort: number }>;
  /** Takes the lock at `path`, or gives `null` while a live process holds it. */
  tryLock(path: string): Promise<Held | null>;
}
