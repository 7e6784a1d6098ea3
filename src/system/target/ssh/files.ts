/** The target's files, through the connection's shell. */
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { dirname } from "node:path/posix";
import { PassThrough, type Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { FileFacts, Held, Target } from "../target.ts";
import type { Answer, Connection } from "./connection.ts";
import { runJob } from "./jobs.ts";

const ERRORS: readonly [RegExp, string][] = [
  [/Permission denied|not permitted/, "EACCES"],
  [/No such file/, "ENOENT"],
  [/No space left|quota exceeded/, "ENOSPC"],
  [/Read-only/, "EROFS"],
];
const HASH = `if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1"`;
/** The file takes its name only when it is whole. */
const RECEIVE = `cat >"$2" && [ $(wc -c <"$2") = "$3" ] && chmod "$4" "$2" && mv -f "$2" "$1"`;

type Reading = "stat" | "readTexts" | "list" | "read" | "stream" | "hash";
type Writing = "copy" | "link" | "makeFolder" | "remove" | "rename" | "scratch" | "tryLock";
type Files = Pick<Target, Reading | Writing>;

export function remoteFiles(
  connection: Connection,
  root: string,
  { resolve, spawn }: Pick<Target, "resolve" | "spawn">,
): Files {
  const ask = (question: string, path: string, ...args: string[]): Promise<Answer> =>
    connection.ask(question, resolve(path), ...args);
  const need = async (question: string, path: string, ...args: string[]): Promise<Buffer> => {
    const { status, data } = await ask(question, path, ...args);
    if (status === 0) return data;
    throw fileError(path, data.toString());
  };
  const each = <T>(
    question: string,
    paths: readonly string[],
    read: (output: string) => T,
  ): Promise<(T | null)[]> =>
    Promise.all(
      paths.map(async (path) => {
        const { status, data } = await ask(question, path);
        return status === 0 ? read(data.toString()) : null;
      }),
    );
  const held = (question: string, path: string, ...args: string[]): Held => ({
    // The target clears up by itself when the connection is lost.
    release: () => ask(question, path, ...args).then(ignore, ignore),
  });

  return {
    stat: (paths) =>
      Promise.all(paths.map(async (path) => factsOf((await need("stat", path)).toString()))),
    readTexts: (paths) => each("text", paths, (output) => output),
    list: (folders) => each("list", folders, (output) => output.split("\0").slice(0, -1).sort()),
    read: async (path, offset, length) =>
      length === 0 ? Buffer.alloc(0) : need("read", path, String(offset + 1), String(length)),
    stream(path): Readable {
      const child = spawn({ argv: ["cat", resolve(path)], env: { LC_ALL: "C" } });
      const bytes = child.stdout.pipe(new PassThrough(), { end: false }).once("close", child.kill);
      void Promise.all([text(child.stderr), child.exited]).then(([output, { code }]) =>
        code === 0 ? bytes.end() : bytes.destroy(fileError(path, output)),
      );
      return bytes;
    },
    async hash(path, _onProgress, signal): Promise<string> {
      const command = { argv: ["/bin/sh", "-c", HASH, "sh", resolve(path)], env: { LC_ALL: "C" } };
      const { stdout, stderr } = await runJob(connection, command, { timeoutMs: Infinity, signal });
      return /^[\da-f]{64}/.exec(stdout)?.[0] ?? Promise.reject(fileError(path, stderr));
    },
    async copy(localPath, path, onProgress, signal): Promise<void> {
      const [{ size, mode }, whole, id] = [
        await stat(localPath),
        resolve(path),
        connection.newId(),
      ];
      const part = `${whole}.${connection.jobMark.slice(0, 8)}-${id}.part`;
      await Promise.all([
        need("make", dirname(whole)),
        connection.ask("note", `litter/${id}`, part),
      ]);
      const args = [whole, part, String(size), (mode & 0o777).toString(8)];
      const child = spawn({
        argv: ["/bin/sh", "-c", RECEIVE, "sh", ...args],
        env: { LC_ALL: "C" },
      });
      let doneBytes = 0;
      const source = createReadStream(localPath, { signal }).on("data", ({ length }) => {
        doneBytes += length;
        onProgress?.(doneBytes);
      });
      const sent = pipeline(source, child.stdin).catch(() => child.kill());
      const [output, { code }] = await Promise.all([text(child.stderr), child.exited]);
      source.destroy();
      child.stdin.destroy();
      await sent;
      signal?.throwIfAborted();
      if (code !== 0) throw fileError(path, output);
    },
    link: (existing, path) => need("link", existing, resolve(path)).then(ignore),
    makeFolder: (path) => need("make", path).then(ignore),
    remove: (paths) => Promise.all(paths.map((path) => need("unlink", path))).then(ignore),
    rename: (from, to) => need("rename", from, resolve(to)).then(ignore),
    async scratch(): Promise<Held & { path: string }> {
      const path = `${root}/scratch-${connection.newId()}`;
      await need("make", path);
      return { path, ...held("remove", path) };
    },
    async tryLock(path): Promise<Held | null> {
      // The same folder, kept as fresh, as a llamatach on the target makes for its own lock.
      const [folder, id] = [`${path}.lock`, connection.newId()];
      return (await need("lock", folder, id)).length > 0 ? null : held("unlock", folder, id);
    },
  };
}

/** From `81ed:1048576:1766650000.123`, the mode, size and time, and then the real path. */
function factsOf(output: string): FileFacts | null {
  const [, mode = "", size, time, realPath = ""] =
    /^([\da-f]+):(\d+):(-?[\d.]+)\n(.*)\n$/is.exec(output) ?? [];
  if (mode === "") return null;
  const bits = Number.parseInt(mode, 16);
  const kind = ({ 8: "file", 4: "folder" } as const)[bits >> 12] ?? "other";
  return {
    kind,
    sizeBytes: Number(size),
    modifiedMs: Math.round(Number(time) * 1000),
    executable: kind === "file" && (bits & 0o111) !== 0,
    realPath,
  };
}

/** With a `code`, as Node's own errors have. */
function fileError(path: string, output: string): Error {
  const code = ERRORS.find(([pattern]) => pattern.test(output))?.[1] ?? "EIO";
  const reason = output.trim().split(": ").at(-1) || "the transfer was cut";
  return Object.assign(new Error(`${code}: ${reason}, '${path}'`), { code });
}

function ignore(): void {}
