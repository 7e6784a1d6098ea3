import { randomInt } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import type { Held } from "../target.ts";
import type { Connection } from "./connection.ts";

/** Below the ports that systems hand out by themselves, and above most services. */
const PORTS = { from: 20_000, to: 32_000 } as const;

/** A port on this machine's loopback whose connections reach a free one on the target's. */
export async function openTunnel(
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
