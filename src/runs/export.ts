import { access, constants, stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { InputError, messageOf, WorkError } from "../core/errors.ts";
import { writeJsonAtomically } from "../store/files.ts";
import type { Run, TunePlan } from "./run.ts";
import { withoutSecrets } from "./save.ts";

const FIX = "Name a file in a folder that you can write to.";

/** Call it before the work, so that minutes of measuring do not end in this. */
export async function checkWritable(path: string): Promise<void> {
  const folder = dirname(resolve(path));
  const refuse = (cause: string): InputError =>
    new InputError("bad-output", `Cannot write ${path}: ${cause}.`, FIX);
  if ((await stat(resolve(path)).catch(() => null))?.isFile() === false)
    throw refuse("it is not a plain file");
  if (/\.gguf$/i.test(path)) throw refuse("that is a model's name");
  if (!(await stat(folder).catch(() => null))?.isDirectory())
    throw refuse(`there is no folder ${folder}`);
  await access(folder, constants.W_OK).catch(() =>
    Promise.reject(refuse(`${folder} is read-only`)),
  );
}

export async function exportRun(run: Run | TunePlan, path: string): Promise<void> {
  await writeJsonAtomically(resolve(path), run.kind === "plan" ? run : withoutSecrets(run)).catch(
    (error: unknown) => {
      throw new WorkError("bad-output", messageOf(error), FIX);
    },
  );
}
