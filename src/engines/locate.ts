import { basename, dirname, join } from "node:path";
import { InputError, messageOf } from "../system/errors.ts";
import { programFileName } from "../system/target/search-path.ts";
import type { FileFacts, Target } from "../system/target/target.ts";
import { needWorkers } from "../system/target/worker.ts";
import { installHint } from "./install-hint.ts";

export const EMBEDDED = "embedded";
const OR_A_BUILD = "Or give --engine the folder of a llama.cpp build there.";
const PROGRAMS = ["llama-bench", "ik_llama-bench"];

/** Turns `--engine` values into `embedded` or paths of llama-bench, without starting anything. */
export async function locateEngines(target: Target, specs: readonly string[]): Promise<string[]> {
  if (specs.length === 0) {
    const found = await buildsOnPath(target);
    if (found.length > 0) return found;
    needWorkers(target, "No llama-bench is on PATH there, and the embedded engine", OR_A_BUILD);
    return [EMBEDDED];
  }
  return distinct(target, await Promise.all(specs.map((spec) => locate(target, spec))));
}

export async function buildsOnPath(target: Target): Promise<string[]> {
  const found = await Promise.all(PROGRAMS.map((name) => target.which(name)));
  return distinct(
    target,
    found.flat().map((path) => target.resolve(path)),
  );
}

async function locate(target: Target, spec: string): Promise<string> {
  if (spec.toLowerCase() === EMBEDDED) {
    needWorkers(target, "The embedded engine", OR_A_BUILD);
    return EMBEDDED;
  }
  const path = target.resolve(spec);
  const suffix = target.platform === "win32" ? ".exe" : "";
  const [file] = spec === "" ? [] : await statOrRefuse(target, [path]);
  if (!file) {
    const [onPath] = spec !== "" && basename(spec) === spec ? await target.which(spec) : [];
    if (onPath) return locate(target, onPath);
    const whole = programFileName(target.platform, path);
    if (whole !== path && (await statOrRefuse(target, [whole]))[0]) return locate(target, whole);
    const fix = `Give --engine the llama-bench program, its folder, or \`embedded\`. ${await installHint(target)}`;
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
    PROGRAMS.map((name) => join(folder, inner, name + suffix)),
  );
  const files = await statOrRefuse(target, places);
  const place = places.find((_, index) => files[index]?.executable);
  if (place) return place;
  const fix = `Build it with \`cmake --build build --target llama-bench\`. Or: ${await installHint(target)}`;
  throw new InputError("engine-missing", `There is no llama-bench in ${folder}.`, fix);
}

function statOrRefuse(target: Target, paths: string[]): Promise<(FileFacts | null)[]> {
  return target.stat(paths).catch((error: unknown) => {
    throw new InputError("engine-missing", messageOf(error), "Check the permissions of that path.");
  });
}

async function distinct(target: Target, ids: string[]): Promise<string[]> {
  const files = await target.stat(ids);
  const real = ids.map((id, index) => (id === EMBEDDED ? id : (files[index]?.realPath ?? id)));
  return ids.filter((_, index) => real.indexOf(real[index] ?? "") === index);
}
