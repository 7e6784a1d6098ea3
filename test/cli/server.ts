import { once } from "node:events";
import { expect, onTestFinished, vi } from "vitest";
import { localTarget } from "../../src/system/target/local.ts";

export const PATIENCE = { timeout: 120_000, interval: 50 };

/** Starts a program that lives until the test ends. */
export function keep(argv, env) {
  const child = localTarget.spawn({ argv, env });
  child.stdout.resume();
  child.stderr.resume();
  onTestFinished(async () => {
    child.kill();
    await child.exited;
  });
}

/** Pastes a printed llama-server command into a shell, and asks the server for four tokens. */
export async function expectServerAnswers(commandLine, env = {}, key = "") {
  const { port } = await localTarget.forward();
  keep(["sh", "-c", `${commandLine} --host 127.0.0.1 --port ${port}`], env);
  const url = `http://127.0.0.1:${port}`;
  await vi.waitFor(async () => expect((await fetch(`${url}/health`)).status).toBe(200), PATIENCE);
  const body = JSON.stringify({
    model: "tiny",
    prompt: "a b",
    n_predict: 4,
    ignore_eos: true,
    temperature: 0,
    grammar: "root ::= [a-z]{99}",
  });
  const answer = await (
    await fetch(`${url}/completion`, {
      method: "POST",
      body,
      headers: { authorization: `Bearer ${key}` },
    })
  ).json();
  expect(answer.tokens_predicted).toBe(4);
}

/** The indented block of a tune's output that holds the command. */
export function printedCommand(stdout) {
  return stdout.split("\n\n").find((block) => /^ {2}\S*llama-server /.test(block));
}

/** A real RPC server on loopback. `wrapper` may cap its memory. */
export async function rpcServer(program, wrapper = []) {
  const { port } = await localTarget.forward();
  keep([...wrapper, program, "-H", "127.0.0.1", "-p", String(port), "-t", "1"]);
  const { connect } = await import("node:net");
  await vi.waitFor(async () => {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect");
    socket.destroy();
  }, PATIENCE);
  return `127.0.0.1:${port}`;
}
