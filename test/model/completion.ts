import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { localTarget } from "../../src/system/target/local.ts";

/** Starts a real llama-server for this test, and gives a function that posts to it. */
export async function serve(folder, model) {
  const { port } = await localTarget.forward();
  const flags = ["-m", model, "-t", "1", "-c", "1024", "--host", "127.0.0.1", "--port", `${port}`];
  const child = localTarget.spawn({ argv: [join(folder, "llama-server"), ...flags] });
  child.stdout.resume();
  child.stderr.resume();
  onTestFinished(async () => {
    child.kill();
    await child.exited;
  });
  const url = `http://127.0.0.1:${port}`;
  const health = async () => (await fetch(`${url}/health`)).status;
  await expect.poll(health, { timeout: 60_000 }).toBe(200);
  return async (path, body) => {
    const response = await fetch(url + path, { method: "POST", body: JSON.stringify(body) });
    expect(response.status).toBe(200);
    return response.json();
  };
}
