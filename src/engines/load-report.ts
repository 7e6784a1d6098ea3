import { MIB } from "../system/units.ts";
import { layerTable } from "../model/layers.ts";
import { emptyUse, type MemoryUse, type Model, totalBytes } from "../model/model.ts";
import type { Device, LoadReport } from "./engine.ts";
import type { LoadedMemory } from "./schema.ts";

// llama_model_load_from_file_impl: using device CUDA0 (NVIDIA H100) (0000:00:05.0) - 80552 MiB free
const DEVICE = /using device (\S+)(?: \((.*?)\)(?: \([^()]*\))?)? - (\d{1,15}) MiB free/;
// load_tensors:   CPU_Mapped model buffer size =   126.06 MiB   (ik_llama.cpp omits "model")
const BUFFER =
  /: +(\S+) +(?:(model|KV|RS|compute|output) )?buffer size = *(\d{1,15}(?:\.\d+)?) MiB/;
const NEW_FILE = /llama_model_loader: loaded meta data.*|clip_model_loader: model name/;
const MTP_CONTEXT = "creating MTP draft context";
const OFFLOADED = /offloaded (\d{1,15})\/\d+ layers to GPU/;
// llama_context: flash_attn    = enabled, or 1; after "auto", a later line gives the choice
const FLASH =
  /(?:: flash_attn += |Flash Attention (?:was auto, set to )?)(enabled|disabled|not supported|[01]$)/;
// load_tensors: loading model tensors, this can take a while... (load_mode = mmap), or (mmap = true)
const LOAD_MODE = /loading model tensors.*\((?:load_mode|mmap) = ([\w+]+)/;
// common_params_fit_impl:   - CUDA0 (NVIDIA H200): 25 layers (15 overflowing),   4509 MiB used
const OVERFLOWING = /: +- (\S+) .*: +\d+ layers \( *(\d{1,9}) overflowing\)/;
const OTHER_FILE = /(?:loaded (multimodal) model,|loading draft model) '(.*)'$/;
const PARTS: Readonly<Record<string, keyof MemoryUse>> = {
  model: "weightsBytes",
  KV: "cacheBytes",
  RS: "cacheBytes",
  compute: "computeBytes",
  output: "computeBytes",
};

interface Load {
  buffers: Map<string, MemoryUse>;
  ngl: number | null;
  fa: boolean | null;
  mmap?: boolean;
  /** Once MTP heads get a context beside the model's: the compute buffers that it has logged. */
  mtpBuffers?: Set<string>;
}

/**
 * Follows a log, and keeps the figures of the main model's last load. `--fit` logs dry runs before
 * it, and a draft model or a projector logs a smaller load of its own.
 */
export class LoadReportReader {
  #devices = new Map<string, Device>();
  #load: Load = { buffers: new Map(), ngl: null, fa: null };
  readonly #loads = new Map<string, Load>([["", this.#load]]);
  #loaded = false;
  readonly #overflowing = new Map<string, number>();
  readonly #files: Pick<LoadReport, "projectorFile" | "drafterFile"> = {};

  add(line: string): void {
    const file = NEW_FILE.exec(line)?.[0];
    if (file) {
      this.#load = { buffers: new Map(), ngl: null, fa: null };
      this.#loads.set(file, this.#load);
    }
    if (line.includes(MTP_CONTEXT)) this.#load.mtpBuffers = new Set();
    if (line.includes("constructing llama_context") && !this.#load.mtpBuffers) {
      for (const use of this.#load.buffers.values()) use.cacheBytes = use.computeBytes = 0;
    }
    const device = DEVICE.exec(line);
    // ik_llama.cpp names the CPU as a device when it has no other.
    if (device && device[1] !== "CPU") {
      const [, name = "", description = name, freeMiB] = device;
      const freeBytes = Number(freeMiB) * MIB;
      this.#devices.set(name, { name, description, memoryBytes: null, freeBytes });
    }
    const buffer = BUFFER.exec(line);
    if (buffer) this.#addBuffer(buffer[1] ?? "", buffer[2] ?? "model", Number(buffer[3]) * MIB);
    const offloaded = OFFLOADED.exec(line);
    if (offloaded) this.#load.ngl = Number(offloaded[1]);
    const flash = FLASH.exec(line);
    if (flash) this.#load.fa = flash[1] === "enabled" || flash[1] === "1";
    const mode = LOAD_MODE.exec(line)?.[1];
    if (mode) this.#load.mmap = /^(mmap|true)/.test(mode);
    const [, fitted, layers] = OVERFLOWING.exec(line) ?? [];
    if (fitted) this.#overflowing.set(fitted, Number(layers));
    const [, multimodal, path] = OTHER_FILE.exec(line) ?? [];
    if (path) this.#files[multimodal ? "projectorFile" : "drafterFile"] = path;
  }

  /** `null` if the log named no buffer. */
  report(): LoadReport | null {
    if (!this.#loaded) return null;
    const weights = ({ buffers }: Load): number =>
      [...buffers.values()].reduce((sum, use) => sum + use.weightsBytes, 0);
    const main = [...this.#loads.values()].reduce((most, load) =>
      weights(load) >= weights(most) ? load : most,
    );
    const host = emptyUse();
    const devices = [...this.#devices.values()].map((device) => ({ ...device, use: emptyUse() }));
    for (const [name, use] of main.buffers) {
      const owner = devices.find((device) => device.name === this.deviceOf(name))?.use ?? host;
      for (const part of new Set(Object.values(PARTS))) owner[part] += Math.round(use[part]);
    }
    const drafter = [...this.#loads].find(
      ([file, load]) => load !== main && file.startsWith("llama_"),
    );
    const held = [...(drafter?.[1].buffers ?? [])].filter(
      ([name]) => this.deviceOf(name) !== "CPU",
    );
    const drafterBytes = held.reduce((sum, [, use]) => sum + Math.round(totalBytes(use)), 0);
    const mappedBytes = Math.round(main.buffers.get("CPU_Mapped")?.weightsBytes ?? 0);
    const overflowing = [...this.#overflowing.values()].reduce((sum, count) => sum + count, 0);
    return {
      devices,
      host,
      ngl: main.ngl,
      fa: main.fa,
      ...(drafterBytes > 0 && { drafterBytes }),
      ...(mappedBytes > 0 && { mappedBytes }),
      ...(main.mmap !== undefined && { mmap: main.mmap }),
      ...(overflowing > 0 && { overflowing }),
      ...this.#files,
    };
  }

  /** `CUDA0_Split` and `MTL0_Mapped` are on a device; `CUDA_Host` is on the `CPU`. */
  deviceOf(buffer: string): string | null {
    if (/^CPU|^AMX|_Host$/.test(buffer)) return "CPU";
    // Devices are numbered across all RPC servers, but a buffer's number counts within its own.
    const [, index, server] = /^RPC(\d+)\[(.*)\]$/.exec(buffer) ?? [];
    if (server === undefined) return buffer.replace(/_[A-Za-z]+$/, "");
    const served = [...this.#devices.values()].filter((device) => device.description === server);
    return served[Number(index)]?.name ?? null;
  }

  /** The device that CUDA or ROCm calls by this number. */
  numberedDevice(index: string): string | null {
    return [`CUDA${index}`, `ROCm${index}`].find((name) => this.#devices.has(name)) ?? null;
  }

  #addBuffer(buffer: string, label: string, bytes: number): void {
    const part = PARTS[label];
    if (!part) return;
    const name = label === "output" ? "CPU_Output" : buffer;
    const use = this.#load.buffers.get(name) ?? emptyUse();
    const { mtpBuffers } = this.#load;
    // A compute buffer is logged again each time that it is reserved; the others add up. With two
    // contexts, such a later line does not say whose it is.
    if (part !== "computeBytes") use[part] += bytes;
    else if (!mtpBuffers) use[part] = bytes;
    else if (!mtpBuffers.has(name)) {
      use[part] += bytes;
      mtpBuffers.add(name);
    }
    this.#load.buffers.set(name, use);
    this.#loaded = true;
  }
}

/**
 * A buffer in the mapped file spans from its first tensor to its last, with all that lies between.
 * So its size does not tell which tensors it has. Of the devices, only Metal's have such buffers.
 */
export function spansWeights(device: string, mmap: boolean = true): boolean {
  return mmap && /^(MTL\d|Metal)/.test(device);
}

/** What it holds on each device and in RAM, where the span leaves out what lies elsewhere. */
export function loadedMemory(report: LoadReport, model: Model): LoadedMemory[] {
  const { devices, host, mappedBytes = 0 } = report;
  const { inputBytes, tiedBytes } = layerTable(model);
  const copiedBytes = host.weightsBytes - mappedBytes;
  const offloadedBytes = devices.reduce((sum, { use }) => sum + use.weightsBytes, 0);
  const allBytes = model.tensors.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  const leftBytes = allBytes + (offloadedBytes > 0 ? tiedBytes : 0) - offloadedBytes - copiedBytes;
  // Embeddings are read in place, even when the output layer has a copy.
  const weightsBytes = copiedBytes + Math.min(mappedBytes, Math.max(inputBytes, leftBytes));
  return [
    ...devices.map(({ name, freeBytes, use }) => ({ name, freeBytes, ...use })),
    { name: "RAM", freeBytes: null, ...host, weightsBytes },
  ];
}
