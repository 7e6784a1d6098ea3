/**
 * A flamegraph of 100,000 distinct stacks: the time to make it and to use it, beside inferno's.
 * Needs chromium and inferno-flamegraph on PATH.
 */
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { median } from "simple-statistics";
import { flamegraphSvg } from "../src/features/profile/flamegraph/flamegraph.ts";
import { foldedText } from "../src/features/profile/export/folded.ts";
import { Targets } from "./simulator/targets.ts";
import { manyStacks } from "./support/many-stacks.ts";
import { interleave } from "./support/pairs.ts";

const ROUNDS = 3;
/** A response within this feels direct: the limit of a good Interaction to Next Paint. */
const QUICK_MS = 200;
const [ZOOMED, SOUGHT] = ["engine::module_23::step_23", "vec_dot"];

const boxNamed = `[...document.querySelectorAll("title")].find((one) => one.textContent.startsWith("${ZOOMED}")).parentNode`;
const click = (element: string): string =>
  `${element}.dispatchEvent(new MouseEvent("click", { bubbles: true }))`;
const button = (label: string): string =>
  click(`[...document.querySelectorAll("button")].find((one) => one.textContent === "${label}")`);
const OURS = {
  zoom: click(boxNamed),
  reset: button("Reset zoom"),
  search: `const input = document.querySelector("input"); input.value = "${SOUGHT}"; input.dispatchEvent(new Event("input"))`,
  invert: button("Invert"),
};
const INFERNO = { zoom: click(boxNamed), reset: "unzoom()", search: `search("${SOUGHT}")` };

const folder = mkdtempSync(join(tmpdir(), "llamatach-flame-"));
const [folded, ours, theirs] = [
  join(folder, "stacks"),
  join(folder, "ours.svg"),
  join(folder, "inferno.svg"),
];
const profile = manyStacks(100_000);
writeFileSync(folded, foldedText(profile));
const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });

/** Each step is timed to the end of the frame that shows it. */
async function measure(
  path: string,
  make: () => string,
  steps: Record<string, string>,
): Promise<Record<string, number>> {
  let startMs = performance.now();
  writeFileSync(path, make());
  const times: Record<string, number> = { make: performance.now() - startMs };
  const page = await browser.newPage();
  const painted = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))";
  const timed = (code: string): Promise<number> =>
    page.evaluate(
      `(async () => { const at = performance.now(); ${code}; ${painted}; return performance.now() - at; })()`,
    );
  startMs = performance.now();
  await page.goto(pathToFileURL(path).href);
  await timed("");
  times.open = performance.now() - startMs;
  for (const [name, code] of Object.entries(steps)) times[name] = await timed(code);
  await page.close();
  return times;
}

try {
  const inferno = (): string =>
    execFileSync("inferno-flamegraph", [folded], { encoding: "utf8", maxBuffer: 2 ** 30 });
  const [own = [], peer = []] = await interleave(
    [
      () => measure(ours, () => flamegraphSvg(profile, { title: "Many stacks" }), OURS),
      () => measure(theirs, inferno, INFERNO),
    ],
    ROUNDS,
  );
  const targets = new Targets();
  const whole = (value: number): string => value.toFixed(0);
  for (const step of ["make", "open", ...Object.keys(OURS)]) {
    const [ms = NaN, peerMs = NaN] = [own, peer].map((runs) =>
      median(runs.map((run) => run[step] ?? NaN)),
    );
    const label = `${step}, ms${peerMs ? ` (inferno ${whole(peerMs)}, ratio ${(ms / peerMs).toFixed(2)})` : ""}`;
    if (step in OURS) targets.atMost(label, ms, QUICK_MS, whole);
    else targets.note(label, whole(ms));
  }
  const [size, peerSize] = [ours, theirs].map((path) => (statSync(path).size / 1e6).toFixed(1));
  targets.note(`size, MB (inferno ${peerSize})`, `${size}`);
  process.exitCode = targets.missed ? 1 : 0;
} finally {
  await browser.close();
  rmSync(folder, { recursive: true });
}
