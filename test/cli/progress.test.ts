import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { TrialTable } from "../../src/features/tune/progress.ts";
import { Progress } from "../../src/terminal/progress.ts";

/** What stays on a terminal whose cursor is on its last row, where moving down scrolls nothing. */
function screenOf(output) {
  const rows = [""];
  let at = 0;
  for (const [text, count, code] of output.matchAll(/\p{Cc}\[([?\d]*)(\w)|\n|\P{Cc}+/gu)) {
    if (text === "\n") rows[++at] ??= "";
    else if (code === "A") at = Math.max(0, at - Number(count || 1));
    else if (code === "B") at = Math.min(rows.length - 1, at + Number(count || 1));
    else if (code === "K" && count === "2") rows[at] = "";
    else if (!code) rows[at] += text;
  }
  return rows.filter(Boolean);
}

test("redrawn lines that grow in the middle erase nothing that was printed", async () => {
  const stderr = Object.assign(new PassThrough(), { isTTY: true, columns: 80, rows: 24 });
  const progress = new Progress({ stderr, env: { TERM: "xterm" } });
  await progress.during(async () => {
    progress.screen.print(["first", "kept"]);
    progress.screen.show(["a", "status"]);
    progress.screen.show(["a", "b", "status"]);
  });
  expect(screenOf(String(stderr.read()))).toEqual(["first", "kept"]);
});

test.for([
  { answer: "on the terminal", stays: [] },
  { answer: "in a file", stays: ["Warning: Busy."] },
  { answer: "an error", stays: ["Warning: Busy."] },
])("a tune's warning shows at once, and ends up once with $answer", async ({ answer, stays }) => {
  const stderr = Object.assign(new PassThrough(), { isTTY: true, columns: 80, rows: 24 });
  const stdout = { isTTY: answer !== "in a file" };
  const table = new TrialTable({ stdout, stderr, env: { TERM: "xterm", NO_COLOR: "1" } });
  let shown = "";
  const work = async () => {
    table.follow({ type: "warning", warning: { id: "busy-machine", message: "Busy." } });
    shown = String(stderr.read());
    if (answer === "an error") throw new Error(answer);
  };
  await table.during(work).catch(() => {});
  expect(screenOf(shown)).toEqual(["Warning: Busy."]);
  expect(screenOf(shown + String(stderr.read() ?? ""))).toEqual(stays);
});
