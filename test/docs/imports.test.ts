/** The linter's rules on imports, tried on a small tree of their own. */
import { spawnSync } from "node:child_process";
import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, posix } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";

const ROOT = fileURLToPath(new URL("../../", import.meta.url));
const LAYERS = "cli features terminal report runs measure engines model hardware system".split(" ");
const FEATURE_FILES = readdirSync(join(ROOT, "src/features"), { recursive: true, encoding: "utf8" })
  .map((path) => path.replaceAll("\\", "/"))
  .filter((path) => path.endsWith(".ts"));
const DEEPEST = Math.max(...FEATURE_FILES.map((path) => path.split("/").length - 2));
const IN_A_FEATURE = Array.from(
  { length: DEEPEST + 1 },
  (_, depth) => `features/a/${"sub/".repeat(depth)}x.ts`,
);

const fileIn = (layer: string) => (layer === "features" ? "features/a/index.ts" : `${layer}/x.ts`);
const PAIRS = LAYERS.flatMap((high, index) =>
  LAYERS.slice(index + 1).map((low) => [fileIn(high), fileIn(low)]),
);

const LEGAL = [
  ...PAIRS,
  ...IN_A_FEATURE.flatMap((file) =>
    ["features/b/index.ts", "features/b/kind.ts", "features/a/report/y.ts", "report/html/y.ts"].map(
      (to) => [file, to],
    ),
  ),
  ["cli/x.ts", "features/b/command.ts"],
  ["features/a/command.ts", "features/b/command.ts"],
  ["index.ts", "features/b/index.ts"],
  ["system/target/ssh/x.ts", "node:child_process"],
];
const ILLEGAL = [
  ...PAIRS.map(([high, low]) => [low, high]),
  ...[...IN_A_FEATURE, "features/a/command.ts", "cli/sub/x.ts", "index.ts"].flatMap((file) =>
    ["features/b/y.ts", "features/b/sub/y.ts", "features/b/sub/index.ts", "node:child_process"].map(
      (to) => [file, to],
    ),
  ),
  ...IN_A_FEATURE.flatMap((file) =>
    ["features/b/command.ts", "cli/x.ts", "index.ts"].map((to) => [file, to]),
  ),
  ...LAYERS.map((layer) => [fileIn(layer), "node:child_process"]),
  ["system/target/ssh/x.ts", "hardware/x.ts"],
];

const FORMS = [
  (from: string, n: number) => `import { value${n} } from "${from}";`,
  (from: string, n: number) => `import type { Type${n} } from "${from}";`,
  (from: string, n: number) => `export { other${n} } from "${from}";`,
  (from: string) => `await import("${from}");`,
];

function specifier(file: string, to: string): string {
  if (to.startsWith("node:")) return to;
  const path = posix.relative(posix.dirname(file), to);
  return path.startsWith(".") ? path : `./${path}`;
}

/** Each import in each form, as `FILE: LINE`, by whether the linter refuses it. */
function lint(imports: string[][]): { refused: string[]; accepted: string[] } {
  const folder = mkdtempSync(join(tmpdir(), "llamatach-imports-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  copyFileSync(join(ROOT, ".oxlintrc.json"), join(folder, ".oxlintrc.json"));
  const files = new Map<string, string[]>();
  for (const [n, [file, to]] of imports.entries()) {
    const lines = FORMS.map((form) => form(specifier(file, to), n));
    files.set(`src/${file}`, [...(files.get(`src/${file}`) ?? []), ...lines]);
  }
  for (const [file, lines] of files) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), lines.join("\n"));
  }
  const oxlint = [join(ROOT, "node_modules/oxlint/bin/oxlint"), "--format", "json"];
  const { stdout } = spawnSync(process.execPath, oxlint, {
    cwd: folder,
    encoding: "utf8",
    maxBuffer: 1e8,
  });
  const found = new Set(
    JSON.parse(stdout)
      .diagnostics.filter(({ code }) => code.includes("no-restricted-imports"))
      .map(({ filename, labels }) => `${filename.replaceAll("\\", "/")}:${labels[0].span.line}`),
  );
  const [refused, accepted]: string[][] = [[], []];
  for (const [file, lines] of files)
    for (const [index, line] of lines.entries())
      (found.has(`${file}:${index + 1}`) ? refused : accepted).push(`${file}: ${line}`);
  return { refused, accepted };
}

test("the linter refuses an import that points up, reaches into a feature, or spawns", () => {
  expect(lint(ILLEGAL).accepted).toEqual([]);
});

test("the linter accepts imports that point down or at a feature's entries", () => {
  expect(lint(LEGAL).refused).toEqual([]);
});

test("no feature depends on itself through others", () => {
  const uses = new Map<string, Set<string>>();
  for (const file of FEATURE_FILES) {
    const [feature] = file.split("/");
    const text = readFileSync(join(ROOT, "src/features", file), "utf8");
    const used = [...text.matchAll(/(?:from |import\()"(\.[^"]+)"/g)]
      .map(([, from]) => posix.join(posix.dirname(file), from).split("/")[0])
      .filter((name) => name !== ".." && name !== feature);
    uses.set(feature, new Set([...(uses.get(feature) ?? []), ...used]));
  }
  for (let before = 0; before !== uses.size; ) {
    before = uses.size;
    for (const [feature, used] of uses)
      if (![...used].some((name) => uses.has(name))) uses.delete(feature);
  }
  expect(uses).toEqual(new Map());
});
