import { execFileSync } from "node:child_process";
import fc from "fast-check";
import stringWidth from "string-width";
import { expect, test } from "vitest";
import {
  attached,
  fieldList,
  lead,
  paragraph,
  plainTable,
  section,
} from "../../src/report/document/document.ts";
import { brokenLines, shortenedName } from "../../src/report/document/lines.ts";
import { terminalSections } from "../../src/report/document/terminal.ts";
import { clip, makeStyle, wrap } from "../../src/report/layout.ts";
import { commandLines } from "../../src/report/shell.ts";
import { textWidth } from "../../src/report/width.ts";

const FAMILY = "👨‍👩‍👧";
const PIECES = ["a", "Q4", " ", ", ", "千问", "한", "🦙", FAMILY, "e\u0301", "µ"];
const mixed = fc.array(fc.constantFrom(...PIECES), { maxLength: 90 }).map((all) => all.join(""));

const linesOf = (...blocks) =>
  terminalSections([section(null, blocks)], makeStyle(false))
    .trimEnd()
    .split("\n");

test("the shortcut for narrow text agrees with string-width on every character", () => {
  const all = Array.from({ length: 0x3000 - 0x20 }, (_, index) => String.fromCharCode(index + 32));
  expect(all.filter((char) => textWidth(char) !== stringWidth(char))).toEqual([]);
});

test("columns line up beside CJK names and emoji", () => {
  const rows = [
    ["通义千问", "1.5"],
    [`${FAMILY} e\u0301`, "20.0"],
  ];
  expect(linesOf(plainTable(["Model", "t/s"], "lr", rows))).toEqual([
    "Model      t/s",
    "通义千问   1.5",
    `${FAMILY} e\u0301      20.0`,
  ]);
  expect(linesOf(fieldList(rows))).toEqual(["通义千问  1.5", `${FAMILY} e\u0301      20.0`]);
});

test("a cut falls between characters", () => {
  expect(clip("通义千问", 6)).toBe("通义…");
  expect(clip(`a${FAMILY}${FAMILY}`, 4)).toBe(`a${FAMILY}…`);
  expect(clip("e\u0301".repeat(4), 3)).toBe("e\u0301e\u0301…");
  expect(shortenedName("外部::矩阵乘法", 10)).toBe("外部::矩…");
});

test("breaking a cell keeps all of its text, within the width", () => {
  fc.assert(
    fc.property(mixed, fc.integer({ min: 2, max: 40 }), (text, width) => {
      const lines = brokenLines(text, width);
      expect(lines.filter((line) => stringWidth(line) > width)).toEqual([]);
      expect(lines.join("").replaceAll(" ", "")).toBe(text.replaceAll(" ", ""));
    }),
  );
  expect(brokenLines("千问", 1)).toEqual(["千", "问"]);
});

test("prose, commands, tables and listings fill no more than 80 columns", () => {
  const words = Array.from({ length: 30 }, () => "通义千问");
  const lines = [
    ...wrap(words.join(" "), "模型: "),
    ...commandLines(["llama-server", ...words.flatMap((word) => ["-a", word])], "posix"),
    ...linesOf(plainTable(["A", "B"], "ls", [[words.join(""), words.join("")]])),
    ...linesOf({ type: "listing", lines: [{ text: words.join("") }] }),
  ];
  expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(80);
});

test("a name of a million wide characters is cut and wrapped at once", { timeout: 5000 }, () => {
  const name = "千".repeat(1e6);
  expect(clip(name, 5)).toBe("千千…");
  expect(wrap(`a ${name}`)).toEqual(["a", name]);
});

test("a name that must stay whole gets a line of its own", () => {
  const name = `${"vec_dot/".repeat(9)}q4_K`;
  const rows = [
    [name, "1000.00"],
    ["short", "2.00"],
  ];
  expect(linesOf(plainTable(["Figure", "New"], "wr", rows))).toEqual([
    "Figure      New",
    name,
    "        1000.00",
    "short      2.00",
  ]);
});

test("an attached block has no blank line above it, and an empty heading no line", () => {
  const table = plainTable(["", ""], "lr", [["a", "1"]]);
  expect(linesOf(lead("One"), attached(table), paragraph("Two"))).toEqual([
    "One",
    "a  1",
    "",
    "Two",
  ]);
});

test("string-width is loaded only for text that needs it", () => {
  const script = `
    import { createRequire } from "node:module";
    const { clip } = await import("${new URL("../../dist/report/layout.js", import.meta.url)}");
    const loaded = () => /string-width/.test(Object.keys(createRequire(import.meta.url).cache));
    clip(clip("1.5 µs in café", 9), 5);
    const before = loaded();
    console.log(before, clip("通义千问", 5), loaded());`;
  const printed = execFileSync(process.execPath, ["--input-type=module", "-e", script]);
  expect(String(printed)).toBe("false 通义… true\n");
});
