import { randomInt } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { join, resolve } from "node:path/posix";
import { InputError } from "../../errors.ts";
import { sideBySide } from "../child.ts";
import { findOnPath } from "../search-path.ts";
import type { Held, Remote, Target } from "../target.ts";
import { Connection, type ConnectOptions } from "./connection.ts";
import { checkDestination } from "./failures.ts";
import { remoteFiles } from "./files.ts";
import { runJob } from "./jobs.ts";
import { Sessions } from "./sessions.ts";
import { readHello, readSystem } from "./system.ts";

/** Below the ports that systems hand out by themselves, and above most services. */
const PORTS = { from: 20_000, to: 32_000 } as const;

interface SshTarget extends Target, Held {
  readonly remote: Remote;
  /** Aborts when the connection is lost, with that error as its reason. */
  readonly lost: AbortSignal;
  /** Like `release`, but does not wait to hear that the target is clean. */
  leave(): Promise<void>;
}

/** Another machine, through the system's ssh. `name` is what the user calls it. */
export async function connectSsh(
  destination: string,
  { name = destination, ...options }: ConnectOptions & { name?: string } = {},
): Promise<SshTarget> {
  checkDestination(destination);
  if (process.platform === "win32") {
    const message = "Windows' ssh cannot share a connection, which --target needs.";
    throw new InputError("bad-target", message, "Run llamatach inside WSL.");
  }
  const { signal } = options;
  signal?.throwIfAborted();
  const connection = await Connection.open(destination, options);
  const giveUp = (): void => void connection.close({ now: true });
  signal?.addEventListener("abort", giveUp);
  const { data } = await connection
    .ask("hello")
    .catch(async (error: unknown) => {
      await connection.close();
      signal?.throwIfAborted();
      throw error;
    })
    .finally(() => signal?.removeEventListener("abort", giveUp));

  const { pid, root, platform, arch, hostName, folder, install, portsInUse, env } = readHello(
    data.toString(),
  );
  const homeFolder = env.HOME ?? folder;
  const sessions = new Sessions(connection, root);
  sessions.prepare();
  const basics: Pick<Target, "resolve" | "spawn"> = {
    resolve: (path) =>
      resolve(folder, /^~(\/|$)/.test(path) ? join(homeFolder, path.slice(1)) : path),
    spawn: (command) => sessions.spawn(command),
  };
  const target: SshTarget = {
    platform,
    arch,
    env,
    homeFolder,
    remote: { name, identity: `${destination} ${hostName}`, pid, install },
    lost: connection.lost,
    ...basics,
    ...remoteFiles(connection, root, basics),
    run: (commands, limits) =>
      sideBySide(commands, limits, (one, own) => runJob(connection, one, own)),
    which: (program) => findOnPath(target, program),
    system: async () => readSystem((await connection.ask("system")).data.toString()),
    forward: () => openTunnel(connection, portsInUse),
    leave: () => connection.leave(),
    release: () => connection.close(),
  };
  return target;
}

/** A port on this machine's loopback whose connections reach a free one on the target's. */
async function openTunnel(
  connection: Connection,
  portsInUse: Set<number>,
): Promise<Held & { port: number; localPort: number }> {
  let port = randomInt(PORTS.from, PORTS.to);
  while (portsInUse.has(port)) port++;
  portsInUse.add(port);
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    const ssh = connection.channel(["-W", `127.0.0.1:${port}`]);
    sockets.add(socket);
    socket.on("error", () => {});
    socket.once("close", () => {
      sockets.delete(socket);
      ssh.kill();
    });
    ssh.stderr.resume();
    socket.pipe(ssh.stdin);
    ssh.stdout.pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const release = async (): Promise<void> => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return { port, localPort: (server.address() as AddressInfo).port, release };
}
