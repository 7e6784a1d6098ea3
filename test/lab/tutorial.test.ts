/** Runs the commands of docs/lab.md's tutorial, as they stand there. */
import { spawn } from "node:child_process";
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { marked } from "marked";
import { expect, test } from "vitest";
import { writeTinyWeights } from "../../src/features/lab/weights/models.ts";
import { BIN, expectValidRun, llamatach } from "../cli/llamatach.ts";
import { openPage, PHONE } from "../support/browser.ts";
import { tempFolder } from "../support/folders.ts";
import { need } from "../support/needs.ts";
import { addProgram, program } from "../support/programs.ts";

const page = readFileSync(new URL("../../docs/lab.md", import.meta.url), "utf8");

/** Each is a file of C to save, or a command with the output that the page shows. */
function steps() {
  const [tutorial] = /^## Tutorial\n.*?(?=^## )/ms.exec(page);
  return marked.lexer(tutorial).flatMap(({ type, lang, text }) => {
    if (type !== "code") return [];
    if (lang === "c") return { source: text };
    return text
      .split(/^\$ /m)
      .slice(1)
      .map((part) => {
        const [line, ...shown] = part.split("\n");
        return { line, shown: shown.join("\n") };
      });
  });
}

/** A command that watches is interrupted once it has answered. */
function runLine(line, options) {
  const child = spawn("sh", ["-c", `exec ${line}`], {
    ...options,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      seen[name] += text;
      if (name === "stderr" && text.includes("Watching")) child.kill("SIGINT");
    });
  }
  return new Promise((end) => child.once("close", (status) => end({ status, ...seen })));
}

const headings = (text) =>
  (text.match(/^Variant {2}.*/gm) ?? []).map((line) => line.split(/ {2,}/));

test("the tutorial's commands do what it says", { timeout: 900_000 }, async (context) => {
  for (const name of ["cc", "perf", "objdump", "aarch64-linux-gnu-gcc", "qemu-aarch64"])
    program(context, name);
  need(context, readFileSync("/proc/cpuinfo", "utf8").includes("avx2"), "needs a CPU with AVX2");
  const kleidiai = join(process.env.LLAMATACH_BUILDS ?? "", "kleidiai");
  need(context, existsSync(kleidiai), "needs KleidiAI in LLAMATACH_BUILDS");

  const [cli, home, tools] = [llamatach(), tempFolder(), tempFolder()];
  symlinkSync(kleidiai, join(home, "kleidiai"));
  addProgram(tools, "llamatach", process.execPath, BIN);
  // A small model stands where the download would be. Its rows are as long as GPT-2's, since in
  // short ones the scalar sum of the lanes takes much of a vector kernel's time.
  await writeTinyWeights(join(cli.home, "models", "lab", "gpt2.bin"), {
    embedding: 768,
    heads: 12,
    layers: 1,
  });
  const env = {
    ...process.env,
    HOME: home,
    LLAMATACH_HOME: cli.home,
    HF_HUB_OFFLINE: "1",
    PATH: `${tools}:${process.env.PATH}`,
  };

  let cwd = home;
  const printed = new Map();
  for (const { source, line, shown } of steps()) {
    if (source) writeFileSync(join(cwd, "matmul_user.c"), source);
    else if (line.startsWith("cd ")) cwd = join(cwd, line.slice("cd ".length));
    if (source || line.startsWith("cd ")) continue;
    const { status, stdout, stderr } = await runLine(line, { cwd, env });
    const wrong = /^gpt2_user is wrong.*/m.exec(shown)?.[0];
    expect(status, `${line}\n${stdout}${stderr}`).toBe(
      line.includes("--watch") ? 130 : wrong ? 1 : 0,
    );
    expect(stdout, line).toContain(wrong ?? "");
    expect(headings(stdout), line).toEqual(expect.arrayContaining(headings(shown)));
    printed.set(line, stdout);
  }
  expect(printed.size).toBeGreaterThanOrEqual(8);

  const runs = cli.stored();
  runs.forEach(expectValidRun);
  expect(runs.find(({ kind }) => kind === "profile").hotspots[0].name).toBe("matmul_ref");
  const [first, watched, emulated] = runs.filter(({ kind }) => kind === "lab");
  const of = (run, name) => run.variants.find((variant) => variant.name === name);
  for (const { name, kernel, correct, tokensPerSecond, speed, hotspot, mix } of first.variants) {
    expect({ name, correct, hotspot: hotspot.name, basis: mix.basis }).toEqual({
      name,
      correct: true,
      hotspot: kernel,
      basis: "sampled",
    });
    expect([tokensPerSecond, speed.samples.length]).toEqual([speed.median, 5]);
  }
  expect(of(first, "gpt2_user").mix.functions[0].vectorShare).toBeLessThan(0.6);
  expect(of(watched, "gpt2_user").mix.functions[0].vectorShare).toBeGreaterThan(0.6);

  expect(emulated).toMatchObject({ emulated: true, weights: "tiny" });
  for (const variant of emulated.variants) {
    expect(variant).toMatchObject({
      correct: true,
      tokensPerSecond: null,
      speed: null,
      speedUp: null,
      roofline: null,
    });
  }
  const count = (name) => of(emulated, name).instructionsPerToken;
  // The tiny model has 426,112 weights, and the scalar loop spends 5 to 8 instructions on each.
  expect(count("gpt2") / 426_112).toSatisfy((each) => each > 5 && each < 8);
  expect(count("gpt2_kai_sve")).toBeLessThan(count("gpt2") / 4);
  expect([...printed.values()].at(-1)).not.toMatch(/tokens\/s/i);
  const text = await runLine("llamatach lab run kai_sve --arch arm64 -n 4", { cwd, env });
  expect(text.stdout).toMatch(/^Once upon a time.*so it has no speed/s);
  expect(text.stdout).not.toContain("tokens/s");

  const opened = await openPage(context, join(cwd, "lab.html"), { viewport: PHONE });
  expect(await opened.page.textContent("body")).toMatch(
    /Generation speed.*matmul_avx2.*Instruction mix/s,
  );
  expect(await opened.page.evaluate("document.documentElement.scrollWidth")).toBe(PHONE.width);
  expect(opened.problems).toEqual([]);
});

test("the page says that Arm speeds have not been measured", () => {
  expect(page).toContain("Arm speeds have not been measured");
});
