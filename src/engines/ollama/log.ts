/** Ollama's answers say neither what it chose nor what it had cached. Its log says both. */
import { emptyUse, type MemoryUse } from "../../model/model.ts";
import type { Device, LoadReport } from "../engine.ts";
import type { Settings } from "../settings.ts";
import { untilLogged } from "../engine-log.ts";

/** How the model was loaded. What the line does not settle is missing. */
export type Chosen = Partial<Pick<Settings, "fa" | "threads" | "mmap">> & {
  ubatch: number;
  /** Any of ggml's types. */
  ctk: string;
  slots: number;
  /** Of one request. */
  ctx: number;
};

/** One request's prompt. Its `whole` length or its time tells which answer it belongs to. */
interface Reading {
  computed: number;
  whole?: number;
  ms?: number;
}

// msg="inference compute" id=GPU-5d3a library=CUDA name=CUDA0 description="NVIDIA L4" total="22.5 GiB" available="22.0 GiB"
const DEVICE =
  /msg="inference compute".* name=(\S+) description=(?:"(.*?)"|(\S+)).* total="(.*?)" available="(.*?)"/;
// msg=load request="{Operation:commit LoraPath:[] Parallel:1 BatchSize:512 FlashAttention:Auto KvSize:8192 KvCacheType: NumThreads:2 GPULayers:[] ... UseMmap:false}"
const LOAD = /msg=load request="\{Operation:commit (.*)/;
// msg="starting llama-server" cmd="llama-server --model FILE --port 1 --host 127.0.0.1 --no-webui --offline -c 4096 -np 1 --flash-attn auto -b 512 -ub 512"
const COMMAND = /msg="starting llama-server" cmd=.*( -c \d+ -np \d+.*)/;
const SERVER_THREADS = /n_threads = (\d{1,6})\b/;
// msg="model weights" device=CUDA0 size="4.5 GiB"
const MEMORY =
  /level=INFO .*msg="(model weights|kv cache|compute graph)" device=(\S+) size="(.*?)"/;
const PARTS: Readonly<Record<string, keyof MemoryUse>> = {
  "model weights": "weightsBytes",
  "kv cache": "cacheBytes",
  "compute graph": "computeBytes",
};
const OFFLOADED = /offloaded (\d{1,6})\/\d+ layers to GPU/;
// common_params_fit_impl:   - CUDA0 (NVIDIA L4): 49 layers (30 overflowing), ...
const OVERFLOWING = /\d+ layers \(\s*[1-9]\d* overflowing\)/;
// msg="loading cache slot" id=0 cache=11 prompt=9 used=7 remaining=2
const SLOT = /msg="loading cache slot".* prompt=(\d+) used=\d+ remaining=(\d+)/;
// prompt eval time =       2.74 ms /     2 tokens
const TIMING = /prompt eval time = +([\d.]+) ms \/ +(\d+) tokens/;
/** llama-server logs two decimals. */
const SAME_MS = 0.011;
/** A line passes through two processes, so an answer can overtake it. */
const WAIT_MS = 2000;
/** The patterns take the square of a line's length. */
const MAX_LINE_CHARS = 4000;

export class OllamaLog {
  readonly devices: Device[] = [];
  chosen: Chosen | null = null;
  /** Its own runner, which before 0.30 runs newer architectures, and never maps a file. */
  ownRunner = false;
  /** llama-server left parts of the GPU's layers, their experts, to the CPU. */
  overflows = false;
  runnerStopped = false;
  readonly #memory = new Map<string, MemoryUse>();
  readonly #readings: Reading[] = [];
  #ngl: number | null = null;
  /** The last answer had no line, so the next is not waited for. */
  #silent = false;

  add(whole: string): void {
    const line = whole.slice(0, MAX_LINE_CHARS);
    const [, name, quoted, bare, total = "", free = ""] = DEVICE.exec(line) ?? [];
    const [memoryBytes, freeBytes] = [bytesOf(total), bytesOf(free)];
    if (name && name !== "cpu" && areCounts(memoryBytes, freeBytes))
      this.devices.push({ name, description: quoted ?? bare ?? name, memoryBytes, freeBytes });
    const [load, command] = [LOAD.exec(line)?.[1], COMMAND.exec(line)?.[1]];
    const chosen = load ? fromLoad(load) : command && fromCommand(command);
    if (
      chosen &&
      areCounts(chosen.slots, Math.floor(chosen.ctx), chosen.ubatch, chosen.threads ?? 0)
    )
      this.chosen = chosen;
    const threads = SERVER_THREADS.exec(line)?.[1];
    if (threads && this.chosen) this.chosen.threads ??= Number(threads);
    this.ownRunner ||= /runner --ollama-engine --model/.test(line);
    this.overflows ||= OVERFLOWING.test(line);
    this.runnerStopped ||= /msg="llama.server stopped"/.test(line);

    const [, label = "", device = "", size = ""] = MEMORY.exec(line) ?? [];
    const part = PARTS[label];
    if (part && areCounts(bytesOf(size)))
      this.#memory.set(device, { ...this.#use(device), [part]: bytesOf(size) });
    const offloaded = OFFLOADED.exec(line)?.[1];
    if (offloaded) this.#ngl = Number(offloaded);

    const [slot, timing] = [SLOT.exec(line), TIMING.exec(line)];
    if (slot) this.#readings.push({ whole: Number(slot[1]), computed: Number(slot[2]) });
    if (timing) this.#readings.push({ ms: Number(timing[1]), computed: Number(timing[2]) });
  }

  /** For its own runner. llama.cpp's lines have their own reader. */
  report(): LoadReport | null {
    if (this.#memory.size === 0) return null;
    return {
      devices: this.devices.map((device) => ({ ...device, use: this.#use(device.name) })),
      host: this.#use("CPU"),
      ngl: this.#ngl,
      fa: this.chosen?.fa ?? null,
    };
  }

  /** How many tokens of a prompt were computed, by the answer's figures. `null` if no line says. */
  async computed(whole: number, promptMs: number): Promise<number | null> {
    const matches = (one: Reading): boolean =>
      one.whole === whole || Math.abs((one.ms ?? Infinity) - promptMs) < SAME_MS;
    await untilLogged(() => this.#silent || this.#readings.some(matches), WAIT_MS);
    const at = this.#readings.findIndex(matches);
    this.#silent = at < 0;
    return at < 0 ? null : (this.#readings.splice(at, 1)[0]?.computed ?? null);
  }

  /** The prompt of a reply that came with no counts, if it is the only one under way. */
  unanswered(): Reading | undefined {
    return this.#readings.length === 1 ? this.#readings.pop() : undefined;
  }

  #use(device: string): MemoryUse {
    return this.#memory.get(device) ?? emptyUse();
  }
}

function fromLoad(fields: string): Chosen {
  const field = (name: string): string => new RegExp(`\\b${name}:(\\w*)`).exec(fields)?.[1] ?? "";
  const [slots, threads, flash] = [
    Number(field("Parallel")),
    Number(field("NumThreads")),
    field("FlashAttention"),
  ];
  return {
    slots,
    ctx: Number(field("KvSize")) / slots,
    ubatch: Number(field("BatchSize")),
    ctk: field("KvCacheType") || "f16",
    mmap: field("UseMmap") === "true",
    ...(threads > 0 && { threads }),
    ...(flash !== "Auto" && { fa: /Enabled|true/.test(flash) }),
  };
}

function fromCommand(flags: string): Chosen {
  const flag = (name: string): string | undefined => new RegExp(` ${name} (\\w+)`).exec(flags)?.[1];
  const [slots, threads, flash] = [Number(flag("-np")), flag("-t"), flag("--flash-attn")];
  return {
    slots,
    ctx: Number(flag("-c")) / slots,
    ubatch: Number(flag("-ub") ?? 512),
    ctk: flag("--cache-type-k") ?? "f16",
    mmap: !/ --(no-mmap|load-mode (none|dio))/.test(flags),
    ...(threads && { threads: Number(threads) }),
    ...(flash && flash !== "auto" && { fa: flash === "on" }),
  };
}

function areCounts(...values: number[]): boolean {
  return values.every((value) => Number.isSafeInteger(value) && value >= 0);
}

/** Such as `4.5 GiB`. */
function bytesOf(size: string): number {
  const [number, unit = ""] = size.split(" ");
  return Math.round(Number(number) * 1024 ** Math.max(0, ["B", "KiB", "MiB", "GiB"].indexOf(unit)));
}
