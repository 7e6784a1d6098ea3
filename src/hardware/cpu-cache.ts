import { KIB } from "../system/units.ts";
import type { Target } from "../system/target/target.ts";
import { amountOf, numberOf, parseFields } from "./fields.ts";
import { SYSCTL } from "./macos.ts";
import { runTool, type Tool } from "./probe.ts";
import { CPU_FOLDER } from "./topology.ts";
import { parseCpuList } from "../system/target/proc.ts";

/** The first two are the level 1 caches. */
const INDEXES: readonly number[] = [2, 3, 4];
const WINDOWS_QUERY =
  "Get-CimInstance Win32_Processor | ForEach-Object { $_.L2CacheSize; $_.L3CacheSize }";

/** All the caches beyond level 1 together, or `null` where the system does not say. */
export async function cpuCacheBytes(target: Target, signal?: AbortSignal): Promise<number | null> {
  const ask = async (tool: Tool, args: string[]): Promise<string> =>
    (await runTool({ target, signal, warnings: [] }, tool, args))[0]?.stdout ?? "";
  if (target.platform === "darwin") return macCacheBytes(await ask(SYSCTL, ["hw"])) || null;
  if (target.platform !== "win32") return (await linuxCacheBytes(target)) || null;
  const sizes = await ask({ name: "powershell" }, ["-NoProfile", "-Command", WINDOWS_QUERY]);
  return sum(sizes.split("\n").map((size) => amountOf(size, KIB))) || null;
}

async function linuxCacheBytes(target: Target): Promise<number> {
  const [online] = await target.readTexts([`${CPU_FOLDER}/online`]);
  const folders = parseCpuList(online).flatMap((id) =>
    INDEXES.map((index) => `${CPU_FOLDER}/cpu${id}/cache/index${index}`),
  );
  const texts = await target.readTexts(
    folders.flatMap((folder) => [`${folder}/size`, `${folder}/shared_cpu_list`]),
  );
  // Each CPU that shares a cache lists it.
  const caches = new Map(
    folders.map((folder, at) => [
      `${folder.at(-1)} ${texts[2 * at + 1]}`,
      amountOf(texts[2 * at] ?? "", KIB),
    ]),
  );
  return sum([...caches.values()]);
}

function macCacheBytes(sysctl: string): number {
  const values = parseFields(sysctl);
  const value = (key: string): number => numberOf(values.get(`hw.${key}`)) ?? 0;
  const clusters = Array.from({ length: value("nperflevels") }, (_, level) => {
    const tier = (key: string): number => value(`perflevel${level}.${key}`);
    return (tier("l2cachesize") * tier("logicalcpu")) / (tier("cpusperl2") || Infinity);
  });
  return (sum(clusters) || value("l2cachesize")) + value("l3cachesize");
}

function sum(values: readonly (number | null)[]): number {
  return values.reduce<number>((total, value) => total + (value ?? 0), 0);
}
