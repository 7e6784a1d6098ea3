import { delimiter, join } from "node:path";
import type { Target } from "./target.ts";

/** On Windows a program may be named with its `.exe` or without. */
export function programFileName(platform: NodeJS.Platform, name: string): string {
  return platform === "win32" && !/\.exe$/i.test(name) ? `${name}.exe` : name;
}

/** Every executable of this name on `PATH`, in order. */
export async function findOnPath(
  { env, platform, stat }: Pick<Target, "env" | "platform" | "stat">,
  name: string,
): Promise<string[]> {
  // Windows allows quotes around a folder.
  const all = platform === "win32" ? env.PATH?.replaceAll('"', "") : env.PATH;
  const folders = (all ?? "").split(delimiter).filter((folder) => folder !== "");
  const paths = [...new Set(folders)].map((folder) =>
    join(folder, programFileName(platform, name)),
  );
  const found = await Promise.all(paths.map((path) => stat([path]).catch(() => [])));
  return paths.filter((_, index) => found[index]?.[0]?.executable);
}
