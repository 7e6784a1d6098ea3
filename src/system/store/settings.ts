import { existsSync } from "node:fs";
import { InputError } from "../errors.ts";
import { localTarget } from "../target/local.ts";
import { jsonObject, readText } from "../text-file.ts";
import { MIB } from "../units.ts";
import { writeJsonAtomically } from "./whole-file.ts";
import { waitForLock } from "./lock.ts";
import { storePaths } from "./paths.ts";

/** The user's stored choices. Those of a later release are kept as they are. */
export async function readSettings(): Promise<Record<string, unknown>> {
  const path = storePaths().settings;
  if (!existsSync(path)) return {};
  const refuse = (cause: string): InputError =>
    new InputError(
      "settings-unreadable",
      `The settings in ${path} cannot be read. ${cause}`,
      "Fix that file, or remove it.",
    );
  const text = await readText(path, MIB, refuse);
  const settings = jsonObject(text.trim() || "{}");
  if (settings) return settings;
  throw refuse(
    'It is not a whole JSON object, such as {"repo": "OWNER/NAME"}, with no comment or trailing comma.',
  );
}

/** `value` may read the settings, and no other command changes them meanwhile. `null` removes it. */
export async function changeSetting(name: string, value: () => unknown): Promise<void> {
  const held = await waitForLock(localTarget, "settings", "", {});
  try {
    const settings = { ...(await readSettings()), [name]: (await value()) ?? undefined };
    await writeJsonAtomically(storePaths().settings, settings, 0o600);
  } finally {
    await held.release();
  }
}
