import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { detectHardware } from "../../src/hardware/detect.ts";
import { sample } from "../support/needs.ts";

export const sampleText = (context, name) =>
  readFileSync(sample(context, `hardware/${name}`), "utf8");

/**
 * A Target made of `files` (path to text) and `tools` (name to an answer, or to a function from
 * the arguments to one). An answer is the standard output or part of an Outcome.
 */
export function machine({ platform = "linux", arch = "x64", files = {}, tools = {}, system = {} }) {
  const all = { "/proc/cpuinfo": "processor : 0\n", ...files };
  const answer = ({ argv: [program, ...args] }) => {
    const tool = tools[basename(program)];
    const said = typeof tool === "function" ? tool(args.join(" ")) : tool;
    const quiet = {
      code: 0,
      signal: null,
      startError: null,
      stdout: "",
      stderr: "",
      timedOut: false,
    };
    return { ...quiet, ...(typeof said === "string" ? { stdout: said } : said) };
  };
  const namesIn = (folder) => {
    const inside = Object.keys(all).filter((path) => path.startsWith(`${folder}/`));
    const names = inside.map((path) => path.slice(folder.length + 1).split("/")[0]);
    return names.length > 0 ? [...new Set(names)].sort() : null;
  };
  return {
    platform,
    arch,
    run: async (commands) => commands.map(answer),
    which: async (name) => (name in tools ? [`/usr/bin/${name}`] : []),
    stat: async (paths) => paths.map(() => null),
    readTexts: async (paths) => paths.map((path) => all[path] ?? null),
    list: async (folders) => folders.map(namesIn),
    system: async () => ({
      release: "1.0",
      cpuName: null,
      logicalCpus: 8,
      allowedCpus: 8,
      totalMemoryBytes: 64 * 2 ** 30,
      ...system,
    }),
  };
}

export async function gpusOf(description) {
  const { hardware, warnings } = await detectHardware(machine(description));
  return { gpus: hardware.gpus, warnings: warnings.map(({ message }) => message) };
}

export function inFolder(folder, files) {
  return Object.fromEntries(
    Object.entries(files).map(([name, text]) => [`${folder}/${name}`, `${String(text)}\n`]),
  );
}
