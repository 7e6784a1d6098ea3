/** Against a stand-in for `sample`, with real programs and a real engine. */
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterEach, expect, test, vi } from "vitest";
import { openEngine } from "../../src/engines/open.ts";
import { detectHost } from "../../src/hardware/host.ts";
import { resolveModel } from "../../src/model/resolve.ts";
import { recordCommand } from "../../src/features/profile/recorders/capture.ts";
import { recordModel } from "../../src/features/profile/recorders/model.ts";
import { findObstacle } from "../../src/features/profile/recorders/choose.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tinyModel } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { addProgram } from "../support/programs.ts";

afterEach(() => vi.unstubAllEnvs());

function mac() {
  const folder = tempFolder();
  addProgram(
    folder,
    "sample",
    process.execPath,
    fileURLToPath(new URL("sample.mjs", import.meta.url)),
  );
  vi.stubEnv("PATH", `${folder}:${process.env.PATH}`);
  vi.stubEnv("LLAMATACH_HOME", folder);
  return { ...localTarget, platform: "darwin" };
}

const leaves = ({ stacks, frames }) =>
  stacks.map((stack) => [stack.phase, frames[stack.frames.at(-1)].name, stack.samples]);

test("a command is sampled at the asked interval, and counters say why they are missing", async () => {
  const command = {
    argv: ["sh", "-c", 'sleep 0.2; exit "$DYLD_STATUS"'],
    env: { DYLD_STATUS: "4" },
  };
  const { profile, recorder, exit, counters } = await recordCommand(mac(), command, {
    frequency: 200,
    counters: true,
  });
  expect([leaves(profile), exit.code]).toEqual([[[null, "in_sample_0_txt", 5]], 4]);
  expect(recorder).toMatchObject({ tool: "sample", frequency: 200 });
  expect(counters[0].report.counters[1]).toMatchObject({
    value: null,
    reason: "macOS has no perf",
  });
});

test("each phase of a model is sampled apart", async (context) => {
  const target = mac();
  const { cpu } = await detectHost(localTarget);
  const id = join(build(context, "9222", "llama-server"), "llama-bench");
  const { engine } = await openEngine(localTarget, id, { cpu, cached: false });
  const { model } = await resolveModel(await tinyModel(), localTarget, {});
  const settings = { ...engine.defaults(model), threads: 1, threadsBatch: 1 };
  const launch = { settings, automatic: false, ctx: 256, marginBytes: 0 };
  const request = { launch, prompt: 4, genTokens: 4, loadTimeoutMs: 60_000 };
  const { profile } = await recordModel(target, engine, model, request);
  expect(leaves(profile)).toEqual([
    ["load", "in_sample_0_txt", 1],
    ["prompt", "in_sample_1_txt", 1],
    ["generation", "in_sample_2_txt", 1],
  ]);
});

test("a system with no recorder says what to do instead", async () => {
  expect(await findObstacle({ ...localTarget, platform: "win32" })).toMatchObject({
    id: "no-recorder",
  });
  const bare = { ...localTarget, platform: "darwin", which: async () => [] };
  expect(await findObstacle(bare)).toMatchObject({ id: "sample-missing" });
});
