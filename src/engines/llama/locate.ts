import { basename, dirname, join } from "node:path";
import { InputError, messageOf } from "../../system/errors.ts";
import { programFileName } from "../../system/target/search-path.ts";
import type { FileFacts, Target } from "../../system/target/target.ts";
import { installHint } from "../install-hint.ts";
import { readInstalled } from "./installed.ts";
import { benchArgv } from "./programs.ts";

const HELP_TIMEOUT_MS = 10_000;

export const PROGRAMS: readonly string[] = ["llama-bench", "ik_llama-bench"];

/** The llama-bench that `spec` is, holds, stands beside, or names in `engine list`. */
export async function locate(target: Target, spec: string): Promise<string> {
  const path = target.resolve(spec);
  const suffix = target.platform === "win32" ? ".exe" : "";
  const [file] = spec === "" ? [] : await statOrRefuse(target, [path]);
  if (!file) {
    const [onPath] = spec !== "" && basename(spec) === spec ? await target.which(spec) : [];
    if (onPath) return locate(target, onPath);
    const installed = (await readInstalled(target)).find(({ name }) => name === spec);
    if (installed) return installed.id;
    const whole = programFileName(target.platform, path);
    if (whole !== path && (await statOrRefuse(target, [whole]))[0]) return locate(target, whole);
    const fix = `Give --engine the llama-bench program, its folder, or \`embedded\`. ${await otherBuild(target)}`;
    throw new InputError("engine-missing", `There is no engine at "${spec}".`, fix);
  }
  const isServer = file.kind === "file" && basename(path) === `llama-server${suffix}`;
  if (file.kind !== "folder" && !isServer) {
    if (file.executable) return path;
    const fix = "Give --engine the llama-bench program, and make it executable with chmod +x.";
    throw new InputError("engine-missing", `${path} is not a program that can be run.`, fix);
  }
  const folder = isServer ? dirname(path) : path;
  const places = ["", "bin", "build/bin", "build/bin/Release"].flatMap((inner) =>
    [...PROGRAMS, "llama"].map((name) => join(folder, inner, name + suffix)),
  );
  const files = await statOrRefuse(target, places);
  const place = places.find((_, index) => files[index]?.executable);
  if (place) return place;
  const fix = `Build it with \`cmake --build build --target llama-bench\`. Or: ${await otherBuild(target)}`;
  throw new InputError("engine-missing", `There is no llama-bench in ${folder}.`, fix);
}

/** The build that the user has, or else how to get one. */
async function otherBuild(target: Target): Promise<string> {
  const [onPath] = await target.which("llama-bench");
  return onPath
    ? `For the llama.cpp on PATH, give --engine ${dirname(onPath)}`
    : installHint(target);
}

/** Each `llama` on PATH that is llama.cpp's, since other programs have that name, and has no llama-bench beside it. */
export async function singlePrograms(
  target: Target,
  benches: readonly string[],
): Promise<string[]> {
  const paths = (await target.which("llama")).filter(
    (path) => !benches.some((bench) => dirname(bench) === dirname(path)),
  );
  if (paths.length === 0) return [];
  const asks = paths.map((path) => ({ argv: [...benchArgv(path), "--help"] }));
  const answers = await target.run(asks, { timeoutMs: HELP_TIMEOUT_MS });
  return paths.filter((_, index) => answers[index]?.stdout.includes("--n-prompt"));
}

function statOrRefuse(target: Target, paths: string[]): Promise<(FileFacts | null)[]> {
  return target.stat(paths).catch((error: unknown) => {
    throw new InputError("engine-missing", messageOf(error), "Check the permissions of that path.");
  });
}
