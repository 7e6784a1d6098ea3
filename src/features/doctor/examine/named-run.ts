/** Tells a stored run from a model, by what a file holds and never by its name. */
import { InputError } from "../../../system/errors.ts";
import { findBaseline } from "../../../runs/baselines.ts";
import { findRun, isFile, storedIds } from "../../../runs/find.ts";
import { readRecord } from "../../../runs/read.ts";
import type { Run } from "../../../runs/run.ts";
import { localTarget } from "../../../system/target/local.ts";

/** A run's id, or its start or end. */
const ID = /^[\da-f-]{4,}$/i;

/** `null` for what can only be a model. Runs are always on this machine. */
export async function runNamed(name: string): Promise<Run | null> {
  if (await isFile(name)) return runInFile(name);
  if (name.trim().toLowerCase() === "last") return newestRun();
  if (name === "demo" || name.includes(":")) return null;
  const record = await findBaseline(name).catch((error: unknown) => {
    if (ID.test(name) || !(error instanceof InputError)) throw error;
    return null;
  });
  return record?.kind === "imported" ? null : record;
}

async function runInFile(path: string): Promise<Run | null> {
  const [file] = await localTarget.stat([localTarget.resolve(path)]).catch(() => []);
  if (file?.kind === "file") {
    const start = await localTarget.read(file.realPath, 0, 8).then(String, () => "GGUF");
    if (start.startsWith("GGUF") || /\.gguf$/i.test(path)) return null;
    if (start.startsWith("PERFILE")) {
      const fix =
        "Import it with `llamatach profile --from FILE`, then run `llamatach doctor last`.";
      throw new InputError("bad-usage", `${path} is a recording, and not yet a run.`, fix);
    }
    if (file.executable && (start.slice(1).startsWith("ELF") || start.startsWith("#!"))) {
      const fix = "Put -- before a command: llamatach doctor -- ./program ARGS";
      throw new InputError("bad-usage", `${path} is a program, not a model or a run.`, fix);
    }
  }
  const record = await readRecord(path);
  if (record.kind !== "imported") return record;
  const message = `${path} is a file of ${record.source}, which says too little of the build.`;
  const fix = "Examine its setting here: llamatach doctor MODEL --from FILE";
  throw new InputError("bad-usage", message, fix);
}

async function newestRun(): Promise<Run> {
  for (const id of await storedIds()) {
    const run = await findRun(id).catch(() => null);
    if (run && run.kind !== "doctor") return run;
  }
  const fix = "Give a model in its place, such as: llamatach doctor demo";
  throw new InputError("run-not-found", "There is no stored run to examine.", fix);
}
