import { join } from "node:path";
import { expect, test } from "vitest";
import { commandLines } from "../../src/report/shell.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { build, need } from "../support/needs.ts";
import { llamatach, tinyModel } from "./llamatach.ts";
import { expectServerAnswers, rpcServer } from "./server.ts";

const pasted = ({ serverCommand }) => commandLines(serverCommand, "posix").join("\n");

test("a software Vulkan device, slower than the CPU, is left unused", async (context) => {
  const engine = ["--engine", build(context, "9222")];
  const env = { GGML_VK_VISIBLE_DEVICES: "0" };
  const cli = llamatach(env);
  const [{ devices }] = (await cli.json("detect", engine)).engines;
  need(
    context,
    devices[0]?.description.includes("llvmpipe"),
    "needs mesa-vulkan-drivers, and no GPU",
  );
  const workload = ["--prompt-tokens", "64", "--gen-tokens", "8"];
  const run = await cli.json("tune", await tinyModel(), engine, workload);
  expect(run.baseline.settings.ngl).toBeGreaterThan(0);
  expect(run.winner.settings.ngl).toBe(0);
  expect(run.serverCommand.join(" ")).toContain("-ngl 0");
  await expectServerAnswers(pasted(run), env);
});

test("an RPC server that cannot give what it reports is backed off from", async (context) => {
  const folder = build(context, "v0.4.0");
  need(context, (await localTarget.which("prlimit"))[0], "needs prlimit, from util-linux");
  const server = await rpcServer(join(folder, "ggml-rpc-server"), ["prlimit", "--as=600000000"]);
  // 1 GiB of cache, on a model that is quick to run.
  const model = await tinyModel({ layers: 8, contextLimit: 131_072 });
  const workload = ["--prompt-tokens", "64", "--gen-tokens", "8", "--ctx", "128k"];
  const run = await llamatach().json("tune", model, "--engine", folder, "--rpc", server, workload);
  const [first, ...later] = run.trials;
  expect(first).toMatchObject({ status: "out-of-memory", settings: { ngl: 9 } });
  const backedOff = later.find(({ status, settings }) => status === "ok" && settings.ngl > 0);
  expect(backedOff.settings.ngl).toBeLessThan(9);
  expect(run).toMatchObject({ baseline: null, gain: null, verified: "load" });
  await expectServerAnswers(pasted(run));
});

test("two RPC servers get their split tuned", async (context) => {
  const folder = build(context, "v0.4.0");
  const program = join(folder, "ggml-rpc-server");
  const rpc = [await rpcServer(program), await rpcServer(program)].join(",");
  const workload = ["--prompt-tokens", "64", "--gen-tokens", "8"];
  const model = await tinyModel({ layers: 8 });
  const run = await llamatach().json("tune", model, "--engine", folder, "--rpc", rpc, workload);
  expect(run.engines[0].devices).toHaveLength(2);
  const measured = run.trials.filter(({ status, settings }) => status === "ok" && settings.ngl > 0);
  expect(new Set(measured.map(({ settings }) => String(settings.split))).size).toBeGreaterThan(1);
  await expectServerAnswers(pasted(run));
});
