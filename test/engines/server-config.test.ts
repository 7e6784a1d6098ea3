import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { openEngine } from "../../src/engines/open.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { cpu, launch, serve, tinyModel } from "./setup.ts";

afterEach(() => vi.unstubAllEnvs());

test("llama-server's config.ini is reported, and cannot swap the cache type", async (context) => {
  const id = join(build(context, "v0.4.0", "llama-server"), "llama-bench");
  const [home, model] = [tempFolder(), await tinyModel()];
  const cacheBytes = async (engine) => (await serve(engine, model)).report.host.cacheBytes;
  vi.stubEnv("XDG_CONFIG_HOME", home);
  const plain = await openEngine(localTarget, id, { cpu, cached: false });
  const usualBytes = await cacheBytes(plain.engine);
  expect(plain.engine.serverCommand(model, launch())).not.toContain("-ctk");

  mkdirSync(join(home, "llama.cpp"));
  const ini = "temp = 0.2\r\n[*]\r\nctk = q4_0\r\n; ngl = 0\r\n[other]\r\nthreads = 9\r\n";
  writeFileSync(join(home, "llama.cpp/config.ini"), ini);
  const { engine, warnings } = await openEngine(localTarget, id, { cpu, cached: false });
  expect(warnings).toEqual([
    { id: "server-config", message: expect.stringContaining(`takes ctk from ${home}`) },
  ]);
  expect(await cacheBytes(plain.engine)).toBeLessThan(usualBytes);
  expect(await cacheBytes(engine)).toBe(usualBytes);
});
