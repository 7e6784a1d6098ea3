/** Reads the instructions of a build or a program, by samples where there are some. */
import { basename, dirname, join } from "node:path";
import { LlamatachError } from "../../../system/errors.ts";
import type { Observed } from "../../../system/events.ts";
import { type Mix, sampledMix, staticMix } from "../../mix/index.ts";
import type { Profile } from "../../profile/index.ts";
import type { Target } from "../../../system/target/target.ts";
import type { Skipped } from "../kind.ts";

const KERNELS = ["*vec_dot*", "*gemv*", "*gemm*", "*matmul*", "*matvec*", "*simd::dot_*"];
const LOOPS = 8;
const CPU_LIBRARY = /^libggml-cpu\.(so|dylib)$/;
const WHOLE_LIBRARY = /^libggml\.(so|dylib)$/;
/** One for each instruction set, of which the build loads the best. */
const VARIANT = /^libggml-cpu-/;

export interface Code {
  mix?: Mix;
  skipped: Skipped[];
}

export function sampledCode(
  target: Target,
  profile: Profile,
  { signal, recordedAt }: Observed & { recordedAt?: string },
): Promise<Code> {
  return attempt(
    sampledMix(target, profile, { loops: LOOPS, signal, ...(recordedAt && { recordedAt }) }),
  );
}

/** The matrix kernels of a program, or of the ggml library that came with it. */
export async function staticCode(
  target: Target,
  program: string,
  { signal }: Observed,
): Promise<Code> {
  const [file] = await target.stat([program]).catch(() => []);
  if (!file) return unread(`${program} is not on this machine.`);
  const folder = dirname(file.realPath);
  const folders = basename(file.realPath).includes("llama")
    ? [folder, join(folder, "..", "lib"), join(folder, "..", "ggml", "src")]
    : [];
  const paths = (await target.list(folders)).flatMap((names, at) =>
    (names ?? []).map((name) => join(folders[at] ?? "", name)),
  );
  const named = (pattern: RegExp): string | undefined =>
    paths.find((path) => pattern.test(basename(path)));
  if (named(VARIANT)) return { skipped: [] };
  const path = named(CPU_LIBRARY) ?? named(WHOLE_LIBRARY) ?? file.realPath;
  return attempt(staticMix(target, path, { functions: KERNELS, loops: LOOPS, signal }));
}

/** rustc leaves the path of its own sources in every program, stripped or not. */
export async function isRust(target: Target, path: string, { signal }: Observed): Promise<boolean> {
  const search = { argv: ["grep", "-qaF", "/rustc/", "--", path], env: { LC_ALL: "C" } };
  const [outcome] = await target.run([search], { timeoutMs: 10_000, signal });
  return outcome?.code === 0;
}

async function attempt(mixing: Promise<{ mix: Mix }>): Promise<Code> {
  try {
    return { mix: (await mixing).mix, skipped: [] };
  } catch (error) {
    if (!(error instanceof LlamatachError)) throw error;
    if (error.code === "function-not-found")
      return unread("No function is named as a matrix kernel.");
    return unread(`${error.message} ${error.fix}`);
  }
}

function unread(cause: string): Code {
  return { skipped: [{ id: "instructions", reason: `The instructions were not read. ${cause}` }] };
}

export function hottestBinary(profile: Profile | null): string | undefined {
  const weight = ({ hits }: Profile["binaries"][number]): number =>
    hits.reduce((sum, hit) => sum + hit.weight, 0);
  return profile?.binaries.toSorted((a, b) => weight(b) - weight(a))[0]?.path;
}
