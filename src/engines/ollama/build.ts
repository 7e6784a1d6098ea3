/** What can be learnt of an Ollama without starting its server. */
import { join } from "node:path";
import { parseEnv } from "node:util";
import { split } from "shlex";
import { WorkError } from "../../system/errors.ts";
import type { Target } from "../../system/target/target.ts";
import type { EngineFacts } from "../engine.ts";
import type { Inspection } from "../family.ts";
import { OLLAMA_SETTINGS, VARIABLES } from "./spelling.ts";
import { isOlder } from "../../system/version.ts";

export interface OllamaBuild extends Inspection {
  facts: EngineFacts;
  /** From 0.30 it runs every GGUF in llama-server. */
  runsLlamaServer: boolean;
}

/** The variables that the user's own server has. */
export interface Service {
  variables: Record<string, string>;
  manager: "systemd" | "launchd" | null;
}

/** The first that can refuse a prompt in place of cutting it. */
const OLDEST = "0.12.6";
const TIMEOUT_MS = 30_000;
// "ollama version is 0.24.0", or with no server: "Warning: client version is 0.24.0"
const VERSION = /version is (\d+\.\d+\.\d+\S*)/;
const UNITS = ["/usr/lib/systemd/system/ollama.service", "/etc/systemd/system/ollama.service"];
const DROP_INS = "/etc/systemd/system/ollama.service.d";
/** Those that decide how a model runs, and not where the server listens or what it keeps. */
const MATTERS =
  /^(OLLAMA_(FLASH_ATTENTION|KV_CACHE_TYPE|NUM_PARALLEL|CONTEXT_LENGTH|GPU_OVERHEAD|SCHED_SPREAD|NEW_ENGINE|MULTIUSER_CACHE|LLM_LIBRARY|VULKAN|IGPU_ENABLE|GO_TEMPLATE)$|GGML_|HSA_|LLAMA_ARG_)|_VISIBLE_DEVICES$/;

export async function inspectOllama(
  target: Target,
  id: string,
  signal?: AbortSignal,
): Promise<OllamaBuild> {
  // It would ask the user's server for its version, and no server listens on port 0.
  const ask = { argv: [id, "--version"], env: { OLLAMA_HOST: "127.0.0.1:0" } };
  const [answer] = await target.run([ask], { timeoutMs: TIMEOUT_MS, signal });
  const version = VERSION.exec(answer?.stdout ?? "")?.[1];
  if (!version) {
    const cause = answer?.startError ?? answer?.stderr.trim().split("\n")[0] ?? "";
    const message = `${id} does not give a version of Ollama. ${cause}`.trim();
    throw new WorkError(
      "engine-broken",
      message,
      "Install it again from https://ollama.com/download.",
    );
  }
  if (isBefore(version, OLDEST)) {
    const message = `Ollama ${version} is too old: it silently truncates long prompts.`;
    throw new WorkError(
      "engine-too-old",
      message,
      `Update it to ${OLDEST} or later, from https://ollama.com/download.`,
    );
  }
  const unknown = { commit: null, server: null, devices: null, simd: null, unusedSimd: null };
  return {
    facts: {
      id,
      kind: "Ollama",
      version,
      ...unknown,
      debugBuild: false,
      settings: OLLAMA_SETTINGS,
    },
    runsLlamaServer: !isBefore(version, "0.30.0"),
    warnings: [],
  };
}

/** One that was built from source calls itself 0.0.0, and is taken to be recent. */
function isBefore(version: string, other: string): boolean {
  return !version.startsWith("0.0.0") && isOlder(version, other);
}

/** Those of its service, and over them those of this shell. */
export async function readService(target: Target, signal?: AbortSignal): Promise<Service> {
  const own = target.platform === "darwin" ? await launchd(target, signal) : await systemd(target);
  const shell = Object.entries(target.env).filter(([name]) => name.startsWith("OLLAMA_"));
  const all = [...own.pairs, ...shell].filter(([name, value]) => MATTERS.test(name) && value);
  return { variables: Object.fromEntries(all) as Service["variables"], manager: own.manager };
}

type Found = { pairs: [string, string][]; manager: Service["manager"] };

async function systemd(target: Target): Promise<Found> {
  if (target.platform !== "linux") return { pairs: [], manager: null };
  const [names] = await target.list([DROP_INS]);
  const dropIns = (names ?? [])
    .filter((name) => name.endsWith(".conf"))
    .map((name) => join(DROP_INS, name));
  const [packaged, local, ...more] = await target.readTexts([...UNITS, ...dropIns]);
  const unit = local ?? packaged ?? null;
  if (unit === null) return { pairs: [], manager: null };
  const text = [unit, ...more].join("\n");
  // Environment="OLLAMA_FLASH_ATTENTION=1" OLLAMA_NUM_PARALLEL=4
  const stated = [...text.matchAll(/^[ \t]*Environment[ \t]*=(.*)/gm)]
    .flatMap(([, line = ""]) => wordsOf(line))
    .map((word) => word.split(/=(.*)/s, 2));
  // EnvironmentFile=-/etc/default/ollama, whose variables beat those above
  const paths = [...text.matchAll(/^[ \t]*EnvironmentFile[ \t]*=[ \t]*-?(\/.*\S)/gm)];
  const files = await target.readTexts(paths.map(([, path = ""]) => path));
  const filed = files.flatMap((file) => Object.entries(parseEnv(file ?? "")));
  return { pairs: [...stated, ...filed] as Found["pairs"], manager: "systemd" };
}

/** systemd passes over a line with an open quote. */
function wordsOf(line: string): string[] {
  try {
    return split(line);
  } catch {
    return [];
  }
}

async function launchd(target: Target, signal?: AbortSignal): Promise<Found> {
  const names = [...Object.values(VARIABLES), "OLLAMA_CONTEXT_LENGTH"];
  const asks = names.map((name) => ({ argv: ["launchctl", "getenv", name] }));
  const answers = await target.run(asks, { timeoutMs: TIMEOUT_MS, signal });
  return {
    pairs: names.map((name, at) => [name, answers[at]?.stdout.trim() ?? ""]),
    manager: "launchd",
  };
}
