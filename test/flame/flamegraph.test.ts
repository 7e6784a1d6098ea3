import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { manyStacks } from "../../bench/support/many-stacks.ts";
import { differentialSvg } from "../../src/features/profile/report/comparison.ts";
import { CHANGE_COLOURS, NEUTRAL, roleColour } from "../../src/features/profile/report/colours.ts";
import { flamegraphSvg } from "../../src/features/profile/flamegraph/flamegraph.ts";
import { renderReport } from "../../src/features/report/render.ts";
import { compareProfiles } from "../../src/features/profile/compare/comparison.ts";
import { openPage, PHONE } from "../support/browser.ts";
import { tempFolder } from "../support/folders.ts";
import { INFERENCE, NASTY_NAMES, profileOf, runOf } from "./profiles.ts";

const FORMS = {
  svg: (profile, title = "Title") => flamegraphSvg(profile, { title }),
  html: (profile) => renderReport(runOf(profile), "html"),
};
const ATTENTION = "ggml_compute_forward_flash_attn_ext";

async function open(context, text, options) {
  const path = join(tempFolder(), text.startsWith("<?xml") ? "graph.svg" : "graph.html");
  writeFileSync(path, text);
  const { page, problems } = await openPage(context, path, options);
  /** Each box, with its width as a share of the first one's. */
  const boxes = () =>
    page.evaluate(() => {
      const all = [...document.querySelectorAll(".plot g, .still > g")].map((box) => ({
        name: box.querySelector("title").textContent.replace(/ \([^(]*%.*\)$/, ""),
        fill: box.querySelector("rect").getAttribute("fill"),
        match: box.classList.contains("match"),
        width: Number(box.querySelector("rect").getAttribute("width")) + 1,
        y: Number(box.querySelector("rect").getAttribute("y")),
      }));
      return all.map(({ width, ...box }) => ({
        ...box,
        share: +(width / all[0].width).toFixed(2),
      }));
    });
  const box = async (name) => (await boxes()).find((one) => one.name === name);
  const click = (name) => page.locator(`.plot g:has(title:text-is("${name}"))`).first().click();
  const button = (name) => page.getByRole("button", { name }).click();
  const textOf = (selector) => page.locator(selector).textContent();
  return { page, problems, boxes, box, click, button, textOf };
}

test.for(Object.keys(FORMS))("zooms, searches and inverts in %s", async (form, context) => {
  const { page, problems, boxes, box, click, button, textOf } = await open(
    context,
    FORMS[form](INFERENCE),
  );
  expect(await box(ATTENTION)).toMatchObject({ share: 0.2, fill: roleColour("attention") });
  expect(await box("ggml_vec_dot_f16")).toMatchObject({ fill: roleColour("attention") });
  expect(await box("main")).toMatchObject({ share: 1, fill: NEUTRAL });

  await click(ATTENTION);
  expect(await box("ggml_vec_dot_f16")).toMatchObject({ share: 0.75 });
  expect(await box("ggml_barrier")).toBeUndefined();
  await button("Reset zoom");
  expect(await box("ggml_barrier")).toMatchObject({ share: 0.1 });

  const search = page.getByRole("searchbox");
  await search.fill("MEMCPY");
  expect(await textOf(".found")).toBe("Matched: 13.0%");
  expect((await boxes()).filter(({ match }) => match)).toHaveLength(2);
  await button("Only matches");
  expect(await box("llama_sampler_sample")).toMatchObject({ share: 0.62 });
  // A sample with both a matching caller and a matching callee counts once.
  await search.fill("flash|f16");
  expect(await textOf(".found")).toBe("Matched: 20.0%");
  await search.fill("(*");
  expect(await textOf(".found")).toBe("No match");
  await search.fill("");

  await button("Invert");
  const [copy, caller] = [await box("memcpy"), await box("llama_sampler_sample")];
  expect([copy.share, caller.share, caller.y > copy.y]).toEqual([0.13, 0.08, true]);
  expect(problems).toEqual([]);
});

test("works by keyboard alone", async (context) => {
  const { page, box, textOf } = await open(context, FORMS.svg(INFERENCE));
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("ArrowUp", "ArrowUp", "ArrowUp", "ArrowRight");
  expect(await textOf(".details")).toBe(
    `${ATTENTION} 200 samples, 20.0% of all, 0.0% in itself, Attention`,
  );
  await press("Enter");
  expect(await box(ATTENTION)).toMatchObject({ share: 1 });
  await press("Escape", "/", "r", "i", "e");
  expect([await box(ATTENTION), await textOf(".found")]).toMatchObject([
    { share: 0.2 },
    "Matched: 10.0%",
  ]);
  await press("Escape", "i");
  expect([await box("memcpy"), await textOf(".found")]).toMatchObject([{ share: 0.13 }, ""]);
});

test.for([false, true])(
  "shows the same with no script, inverted: %s",
  async (inverted, context) => {
    const phases = ["prompt", "generation"];
    const stacks = INFERENCE.stacks.map((stack, index) => ({ ...stack, phase: phases[index % 2] }));
    const svg = flamegraphSvg({ ...INFERENCE, stacks }, { title: "Title", inverted });
    const still = await open(context, svg, { javaScriptEnabled: false });
    const live = await open(context, svg);
    const sorted = async ({ boxes }) =>
      (await boxes()).map((box) => JSON.stringify({ ...box, y: 0 })).sort();
    expect(await sorted(still)).toEqual(await sorted(live));
    expect(await still.box("prompt")).toMatchObject({ share: 0.83 });
    expect(await still.textOf(".still")).toContain("Matrix multiply 62.0%");
  },
);

test.for(Object.keys(FORMS))(
  "keeps names as text, and fits a dark phone, in %s",
  async (form, context) => {
    const profile = profileOf(NASTY_NAMES.map((name) => [["main", name], 1]));
    const options = { viewport: PHONE, colorScheme: "dark" };
    const { page, problems, boxes } = await open(
      context,
      FORMS[form](profile, NASTY_NAMES.join("")),
      options,
    );
    const names = (await boxes()).map(({ name }) => name);
    expect(names).toEqual([
      "all",
      "main",
      ...NASTY_NAMES.slice(0, -1),
      "tab here \ufffd\ufffd[31m\ufffd 🦙",
    ]);
    const look = await page.evaluate(() => {
      const panel = document.querySelector(".flame");
      const widest = Math.max(panel.scrollWidth, document.documentElement.scrollWidth);
      return { widest, paper: getComputedStyle(panel).backgroundColor };
    });
    expect(look).toEqual({ widest: PHONE.width, paper: "rgb(16, 19, 23)" });
    expect(problems).toEqual([]);
  },
);

test("draws few boxes of 100,000 stacks, and loses none of them", async (context) => {
  const { page, problems, boxes, box, click, button, textOf } = await open(
    context,
    FORMS.svg(manyStacks(100_000)),
  );
  expect((await boxes()).length).toBeLessThan(3100);
  await page.getByRole("searchbox").fill("vec_dot");
  expect(await textOf(".found")).toBe("Matched: 25.0%");
  // Down to stack 12,345, which is a hundredth of a pixel wide in the whole.
  for (const step of [11, 22, 33, 44, 55]) await click(`engine::module_${step % 50}::step_${step}`);
  expect(await box("ggml_barrier")).toMatchObject({ share: 1 });
  await button("Invert");
  expect(await box("memcpy")).toMatchObject({ share: 0.25 });
  expect(problems).toEqual([]);
});

test("opens a bundle of calls that are each too narrow to draw", async (context) => {
  const lines = Array.from({ length: 4000 }, (_, index) => [`main;f${index}`, 1]);
  const { boxes, click, box } = await open(context, FORMS.svg(profileOf(lines)));
  const bundle = (await boxes()).find(({ name }) => /narrower calls/.test(name));
  await click(bundle.name);
  expect(await box("f0")).toBeDefined();
});

test.for([true, false])(
  "colours a difference by what changed, script: %s",
  async (script, context) => {
    const runs = [
      [
        ["main;slower", 1000],
        ["main;same", 5000],
        ["main;quicker", 3000],
        ["main;gone", 1000],
      ],
      [
        ["main;slower", 4000],
        ["main;same", 5050],
        ["main;quicker", 950],
      ],
    ].map((lines) => runOf(profileOf(lines)));
    const svg = differentialSvg(compareProfiles(...runs), runs);
    const { box, button } = await open(context, svg, { javaScriptEnabled: script });
    expect(await box("slower")).toMatchObject({ share: 0.4, fill: CHANGE_COLOURS.at(-1).colour });
    expect(await box("quicker")).toMatchObject({ fill: CHANGE_COLOURS[0].colour });
    expect([await box("same"), await box("gone")]).toMatchObject([{ fill: NEUTRAL }, undefined]);
    if (!script) return;
    await button("Widths before");
    expect(await box("gone")).toMatchObject({ share: 0.1, fill: CHANGE_COLOURS[0].colour });
  },
);
