/** What a connection's delay costs `detect` and `tune`, through a real sshd. Needs root. */
import { execFile } from "node:child_process";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { median } from "simple-statistics";
import { resolveModel } from "../src/model/resolve.ts";
import { comparePairs } from "../src/measure/stats/comparison.ts";
import { localTarget } from "../src/system/target/local.ts";
import { Targets } from "./simulator/targets.ts";
import { engineArgument, interleave, ratioText, threeDigits } from "./support/pairs.ts";
import { startBox } from "./support/sshd.ts";

const BIN = fileURLToPath(new URL("../dist/cli/bin.js", import.meta.url));
/** Long enough for each round trip to stand out from the work. */
const COUNTING_MS = 2000;
const DELAY_MS = 50;
const PAIRS = 4;

const engine = await engineArgument();
const box = await startBox({ installed: true });
const env = { ...process.env, PATH: `${box.folder}${delimiter}${process.env.PATH}` };
const targets = new Targets();

async function seconds(delayMs: number, program: string, ...args: string[]): Promise<number> {
  box.link.delayMs = delayMs;
  const startMs = performance.now();
  await promisify(execFile)(program, args, { env });
  return (performance.now() - startMs) / 1000;
}

async function roundTrips(program: string, ...args: string[]): Promise<number> {
  const slow = await seconds(COUNTING_MS, program, ...args);
  return ((slow - (await seconds(0, program, ...args))) * 1000) / COUNTING_MS;
}

try {
  const path = ["--path", dirname(engine), "--path", "~/.local/bin"];
  await seconds(0, BIN, "target", "add", "bench-box", "box", "--force", ...path);
  const login = await roundTrips("ssh", "box", "true");
  targets.note("Round trips of `ssh box true`", login.toFixed(1));
  const trips = (await roundTrips(BIN, "detect", "--target", "bench-box")) - login;
  targets.note("Round trips of detect, beyond those", trips.toFixed(1));
  targets.atMost("The same, in whole trips", Math.round(trips), 5);

  const { path: here } = (await resolveModel("demo", localTarget, {})).model.summary;
  const there = box.give(here, "model.gguf");
  // From the defaults, noise decides whether a challenger is confirmed, and that adds half to the time.
  const poor = ["--", join(dirname(engine), "llama-server"), "-t", "1", "-m"];
  const tune = ["tune", "--fresh", "--no-hash"];
  const [local = [], remote = []] = await interleave(
    [
      () => seconds(0, BIN, ...tune, ...poor, here),
      () => seconds(DELAY_MS, BIN, ...tune, "--target", "bench-box", ...poor, there),
    ],
    PAIRS,
  );
  const listed = (times: number[]): string =>
    `${median(times).toFixed(1)} (${times.map((time) => time.toFixed(1)).join(", ")})`;
  targets.note("Local tune, s", listed(local));
  targets.note("Remote tune, s", listed(remote));
  const slowdown = comparePairs(remote, local);
  targets.note("Remote time over local", ratioText(slowdown));
  targets.atMost("The same, against its target", slowdown.ratio, 1.1, threeDigits);
} finally {
  await seconds(0, BIN, "target", "remove", "bench-box");
  box.stop();
}
process.exitCode = targets.missed ? 1 : 0;
