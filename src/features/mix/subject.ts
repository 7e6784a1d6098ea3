/** What the name given to `mix` stands for. A file's content decides, never its name. */
import { InputError } from "../../system/errors.ts";
import { type CodeFile, openCodeFile } from "./binary/code-file.ts";
import { findRun } from "../../runs/find.ts";
import { mixKind, type MixRun } from "./kind.ts";
import { profileKind, type ProfileRun } from "../profile/kind.ts";
import type { Target } from "../../system/target/target.ts";
import { findProfile, readSource } from "../profile/index.ts";
import { type Kinds, otherKind, type OtherRun } from "../../runs/kind.ts";

export type Subject =
  | { kind: "binary"; file: CodeFile }
  | { kind: "profile"; run: ProfileRun }
  | { kind: "mix"; run: MixRun }
  | { kind: "file"; path: string }
  | { kind: "model"; name: string | null; from?: string };

type Run = ProfileRun | MixRun | OtherRun;
const KINDS: Kinds<Run> = [profileKind, mixKind, otherKind];

export async function readSubject(target: Target, name: string): Promise<Subject> {
  const path = target.resolve(name);
  const unreadable = (): never => {
    throw new InputError("unreadable", `${name} cannot be read.`, "Check its permissions.");
  };
  const [facts] = await target.stat([path]).catch(unreadable);
  if (facts?.kind === "other") return { kind: "file", path };
  if (facts?.kind === "file") {
    const magic = (await target.read(path, 0, 4).catch(unreadable)).toString("latin1");
    if (magic === "GGUF" || /\.gguf$/i.test(name)) return { kind: "model", name };
    const file = await openCodeFile(target, name);
    if (file) return { kind: "binary", file };
    const source = await readSource(target, name);
    return source.kind === "file"
      ? source
      : ofRun(source.kind === "stored" ? source.run : await findRun(path, KINDS), name);
  }
  if (name.trim().toLowerCase() === "last") return ofRun(await findProfile(name), name);
  const run = await findRun(name, KINDS).catch((error: unknown) => {
    if (!(error instanceof InputError) || error.code === "run-ambiguous") throw error;
    // A file that is only on this machine is no run, and the search for a model says where it is not.
    if (error.code === "run-not-found" || target.remote) return null;
    throw error;
  });
  return run ? ofRun(run, name) : { kind: "model", name };
}

async function ofRun(run: Run, name: string): Promise<Subject> {
  if (run.kind === "profile") return { kind: "profile", run };
  if (run.kind === "mix") return { kind: "mix", run };
  // A run of a later feature, such as `microbench`, may name the profile that it recorded.
  const { storedKind, profile } = run as OtherRun & { profile?: { id?: unknown } | null };
  if (typeof profile?.id === "string")
    return { kind: "profile", run: await findProfile(profile.id) };
  if (storedKind === "tune" || storedKind === "bench")
    return { kind: "model", name: null, from: name };
  const fix =
    storedKind === "lab"
      ? `\`llamatach report ${run.id}\` has each variant's mix. For its loops, put its program after --.`
      : "Give a run of `profile`, or one of `tune` or `bench` to record its model anew.";
  throw new InputError(
    "bad-usage",
    `Run ${run.id} is of \`${storedKind}\`, and is no profile.`,
    fix,
  );
}

/** The search for a model comes last, so its errors must name the other subjects too. */
export function namingOtherSubjects(error: unknown): unknown {
  if (!(error instanceof InputError)) return error;
  const others =
    "`mix` takes a binary or a library, a profile's id, a perf.data, a model, or a command after --.";
  if (error.code === "model-not-found")
    return new InputError(error.code, error.message, `${error.fix}\n${others}`);
  if (!["profile-unrecognised", "profile-empty"].includes(error.code)) return error;
  return new InputError(error.code, error.message, others);
}
