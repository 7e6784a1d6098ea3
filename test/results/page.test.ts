import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { results } from "../../src/features/results/results.ts";
import { resultsPage } from "../../src/features/results/report/page.ts";
import { openPage, PHONE } from "../support/browser.ts";
import { benchRun, dynoFile, folderOf, HOSTILE } from "./files.ts";

async function pageOf(values) {
  const dir = folderOf(Object.fromEntries(values.map((one, n) => [`${n}.json`, one])));
  return join(folderOf({ "page.html": resultsPage(await results({ dir })) }), "page.html");
}

/** The first line of a column's cells, for each table on show. */
const column = (page, index) =>
  page.$$eval(
    "section:not([hidden]) tbody",
    (bodies, cell) =>
      bodies.map((body) => [...body.rows].map((row) => row.cells[cell].innerText.split("\n")[0])),
    index,
  );

let path;
beforeAll(async () => {
  path = await pageOf([
    benchRun({ gpus: ["RTX 4090"], model: "Qwen3 8B", quant: "Q4_K_M", pp: 9000, tg: 140 }),
    benchRun({ gpus: ["RTX 4090"], model: "Qwen3 30B", pp: 10000, tg: 90 }),
    benchRun({ model: "x".repeat(200), pp: 80, tg: 9 }),
    dynoFile({ results: { median_pp_tokens_per_sec: null } }),
    benchRun({ gpus: ["Apple M4"], workload: { depth: 4096 }, pp: 500, tg: 30 }),
  ]);
});

test("the keyboard sorts each table alone, by number, with unknowns last", async (context) => {
  const { page, problems } = await openPage(context, path);
  const sorted = () =>
    page
      .locator("th[aria-sort]")
      .evaluateAll((all) => all.map((th) => `${th.textContent} ${th.ariaSort}`));
  for (let stop = 0; stop < 3 + 5; stop++) await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  expect(await column(page, 4)).toEqual([["10000", "9000", "80.0", "-"], ["500.0"]]);
  expect(await sorted()).toEqual(["pp t/s descending"]);
  await page.keyboard.press("Space");
  expect(await column(page, 4)).toEqual([["80.0", "9000", "10000", "-"], ["500.0"]]);
  for (let stop = 0; stop < 3; stop++) await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Enter");
  expect((await column(page, 1))[0].slice(0, 3)).toEqual(["gemma-Q4_0", "Qwen3 8B", "Qwen3 30B"]);
  expect(await sorted()).toEqual(["Model ascending"]);
  expect(problems).toEqual([]);
});

test("the keyboard filters, and the page says how many are left", async (context) => {
  const { page, problems } = await openPage(context, path);
  const status = () => page.getByRole("status").textContent();
  await page.keyboard.press("Tab");
  await page.keyboard.type("rtx4090\n");
  expect([await column(page, 1), await status()]).toEqual([
    [["Qwen3 8B", "Qwen3 30B"]],
    "Found 2 of 5.",
  ]);
  await page.keyboard.press("Tab");
  await page.keyboard.type("QWEN q4_k_m");
  expect(await column(page, 1)).toEqual([["Qwen3 8B"]]);
  await page.keyboard.type(" (");
  expect([await column(page, 1), await status()]).toEqual([[], "No result matches."]);
  for (const key of ["Escape", "Shift+Tab", "Escape"]) await page.keyboard.press(key);
  expect((await column(page, 1)).flat()).toHaveLength(5);
  expect(problems).toEqual([]);
});

test("a long table comes in parts, and sorts whole", async (context) => {
  const runs = Array.from({ length: 250 }, (_, n) => benchRun({ model: `m${n}`, tg: 300 - n }));
  const long = await pageOf(runs);
  const { page } = await openPage(context, long);
  const models = async () => (await column(page, 1))[0];
  expect(await models()).toHaveLength(200);
  await page.getByRole("button", { name: "pp t/s" }).press("Tab");
  for (const key of ["Enter", "Enter"]) await page.keyboard.press(key);
  expect((await models())[0]).toBe("m249");
  await page.getByRole("button", { name: "Show more (50 left)" }).press("Enter");
  expect(await page.locator("tbody tr:visible").count()).toBe(250);
  const plain = await openPage(context, long, { javaScriptEnabled: false });
  expect(await plain.page.locator("tbody tr:visible").count()).toBe(250);
});

test("names stay text", async (context) => {
  const runs = HOSTILE.map((name, n) =>
    benchRun({ gpus: [name], model: name, quant: name, tg: 99 - n }),
  );
  const { page, problems } = await openPage(context, await pageOf(runs));
  for (const index of [0, 1, 2]) expect(await column(page, index)).toEqual([HOSTILE]);
  expect([await page.locator("main script, img").count(), problems]).toEqual([0, []]);
});

test("it is whole without scripts, and shows no dead controls", async (context) => {
  const { page } = await openPage(context, path, { javaScriptEnabled: false });
  expect(await page.locator("tbody tr:visible").count()).toBe(5);
  expect(await page.locator("input:visible, button:visible").count()).toBe(0);
});

test.for([
  ["light", PHONE, "rgb(255, 255, 255)"],
  ["dark", { width: 1040, height: 700 }, "rgb(16, 19, 23)"],
])(
  "in %s at %j nothing runs off the side",
  async ([colorScheme, viewport, background], context) => {
    const { page } = await openPage(context, path, { colorScheme, viewport });
    const seen = await page.evaluate(
      "[document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]",
    );
    expect(seen).toEqual([viewport.width, background]);
  },
);
