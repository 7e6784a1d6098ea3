import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";

const made = [];
afterAll(() => {
  for (const folder of made) rmSync(folder, { recursive: true, force: true });
});

/** An empty folder that is removed when the test file ends. */
export function tempFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "llamatach-test-")));
  made.push(folder);
  return folder;
}
