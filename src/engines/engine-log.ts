import { setTimeout as sleep } from "node:timers/promises";
import type { Exit } from "../system/target/target.ts";
import { type Failure, failure, type LoadReport } from "./engine.ts";
import { LoadReportReader } from "./load-report.ts";

const POLL_MS = 5;
const OUT_OF_MEMORY =
  /out of memory|OutOf(Device|Host)?Memory|OUT_OF_(DEVICE|HOST)_MEMORY|insufficient memory|(failed|unable) to allocate (?!.*pinned memory)|can't allocate \d+ bytes|std::bad_alloc|cannot allocate memory|paging file is too small|CUBLAS_STATUS_ALLOC_FAILED/i;
const BAD_MODEL =
  /unknown model architecture|invalid magic|CLIP cannot be used as main model|not within the file bounds|invalid ggml type|error loading model (hyperparameters|vocabulary|architecture)|missing tensor|wrong number of tensors|has wrong shape|unknown pre-tokenizer/i;
const BAD_SETTING =
  /requires flash_attn|does not divide|invalid (parameter for )?argument|unknown argument|error while handling argument|not implemented for|does not support split buffers/i;
const LOST_DEVICE = /DeviceLost|device lost|fallen off the bus|Remote RPC server crashed/i;
/** The loaders of Linux and macOS, where a library is missing or too old; and an RPC client. */
const BAD_ENGINE =
  /error while loading shared libraries|version `[^']+' not found|symbol lookup error|Library not loaded|Symbol not found:|Failed to connect to/i;
const ILLEGAL = "Illegal instruction: this build needs a newer CPU.";
/** GCC 12.2 optimises away the shapes of AMX's tiles, and a tile with no shape cannot be used. */
export const AMX_BUILD_FIX: string = '-DCMAKE_CXX_FLAGS="-fno-tree-dse -fno-dse"';
/** ggml makes this buffer only once the system has let it use AMX. */
const AMX_BUFFER = /: +AMX model buffer size/;
const ILLEGAL_WITH_AMX = `Illegal instruction while using AMX, which GCC 12 miscompiles. Build it again with a newer compiler, or with ${AMX_BUILD_FIX}.`;
/** Windows prints nothing, and gives the cause as the exit code. */
const WINDOWS_STATUS: ReadonlyMap<number | null, string> = new Map([
  [0xc000001d, ILLEGAL],
  [0xc0000135, "A DLL is missing, such as the CUDA runtime's or the Visual C++ runtime's."],
  [0xc0000139, "A DLL that it found is from another version."],
]);
/** After these, Metal and ik_llama.cpp go on to print speeds for work that they did not do. */
const INVALIDATING = /CommandBufferCallbackErrorOutOfMemory|llama_decode\w*: failed to decode/;
const RECOVERED = /retrying without pipeline parallelism/;
/** A new context: whatever went wrong before it was survived. */
const NEW_CONTEXT = /: n_ctx += \d+$/;
const ERROR = /error|failed|assert|abort|exception|terminate called|what\(\)/i;
/** These quote the model's own text, which may say anything. */
const QUOTED = /llama_model_loader: - kv|print_info:|load: control token|chat.template/;
const TIMESTAMP = /^\d+\.\d\d\.\d{3}\.\d{3} [A-Z] /;
// alloc_tensor_range: failed to allocate CUDA0 buffer of size 151851674624
const FAILED_BUFFER = /allocate ([A-Z]\S+) buffer/;
// current device: 0, in function alloc at ggml-cuda.cu:384
const FAILED_DEVICE = /(?:on|current) device:? (\d+)/;
const EVIDENCE = [
  ERROR,
  OUT_OF_MEMORY,
  BAD_SETTING,
  BAD_MODEL,
  BAD_ENGINE,
  LOST_DEVICE,
  FAILED_DEVICE,
];
/** Where gdb is installed, ggml has it print the stack after the cause. */
const STACK_FRAME = /^#\d+ +0x/;
const MAX_EVIDENCE_LINES = 50;
const MAX_LINE_CHARS = 400;

/** Reads an engine's log as it comes, and explains a failure from it. */
export class EngineLog {
  readonly #load = new LoadReportReader();
  #evidence: string[] = [];
  #last = "";
  #usesAmx = false;

  add(rawLine: string): void {
    const line = rawLine.slice(0, MAX_LINE_CHARS).replace(TIMESTAMP, "").trim();
    if (line === "" || QUOTED.test(line)) return;
    this.#load.add(line);
    this.#last = line;
    this.#usesAmx ||= AMX_BUFFER.test(line);
    if (RECOVERED.test(line)) this.forgetErrors();
    else if (NEW_CONTEXT.test(line)) {
      // The result that such a line makes invalid may not have been read yet.
      this.#evidence = this.#evidence.filter((earlier) => INVALIDATING.test(earlier));
    } else if (!STACK_FRAME.test(line) && EVIDENCE.some((pattern) => pattern.test(line))) {
      this.#evidence = [...this.#evidence.slice(-MAX_EVIDENCE_LINES), line];
    }
  }

  report(): LoadReport | null {
    return this.#load.report();
  }

  /** A good result outweighs the errors logged before it. */
  forgetErrors(): void {
    this.#evidence = [];
  }

  /** A failure that makes a result invalid, even though the engine printed one. */
  invalidatingFailure(): { failure: Failure } | null {
    return this.#find(INVALIDATING) ? this.explain(null) : null;
  }

  /** `exit` is `null` when the process still runs. */
  explain(exit: Exit | null): { failure: Failure } {
    if (exit?.startError) return failure("engine", `It could not be started (${exit.startError}).`);
    const illegal = this.#usesAmx ? ILLEGAL_WITH_AMX : ILLEGAL;
    const unfit = exit?.signal === "SIGILL" ? illegal : WINDOWS_STATUS.get(exit?.code ?? null);
    if (unfit) return failure("engine", unfit);
    const broken = this.#find(BAD_ENGINE) ?? (exit?.code === 127 ? this.#last : undefined);
    if (broken !== undefined) return failure("engine", broken || "A library is missing.");
    const badModel = this.#find(BAD_MODEL);
    if (badModel) return failure("model", badModel);
    const memory = this.#evidence.filter((line) => OUT_OF_MEMORY.test(line));
    if (memory.length > 0) return { failure: this.#outOfMemory(memory) };
    const badSetting = this.#find(BAD_SETTING);
    if (badSetting) return failure("setting", badSetting);
    const lost = this.#find(LOST_DEVICE);
    if (lost) return failure("crash", lost);
    if (exit?.signal === "SIGKILL") {
      const message = "Killed by SIGKILL, which is how the system frees RAM.";
      return {
        failure: { kind: "out-of-memory", message, device: "CPU", buffer: null, killed: true },
      };
    }
    const cause =
      this.#find(/assert|what\(\)|failed to open|no such file/i) ?? this.#evidence.at(-1);
    const ending = exit && (exit.signal ? `Ended by ${exit.signal}` : `Exit status ${exit.code}`);
    const detail = cause ?? (exit?.signal ? "" : this.#last);
    return failure("crash", [ending, detail].filter(Boolean).join(": ") || "It gave no result.");
  }

  #find(pattern: RegExp): string | undefined {
    return this.#evidence.find((line) => pattern.test(line));
  }

  #outOfMemory(lines: string[]): Failure {
    const text = this.#evidence.join("\n");
    const buffer = FAILED_BUFFER.exec(text)?.[1];
    const index = FAILED_DEVICE.exec(text)?.[1];
    const numbered = index ? this.#load.numberedDevice(index) : null;
    return {
      kind: "out-of-memory",
      message: lines[0] ?? "",
      device: buffer ? this.#load.deviceOf(buffer) : numbered,
      buffer: bufferThatFailed(text),
    };
  }
}

function bufferThatFailed(text: string): Failure["buffer"] {
  if (/compute (pp |tg )?buffer|CUDA error|CommandBuffer/i.test(text)) return "compute";
  if (/(kv|rs) cache/i.test(text)) return "cache";
  return /error loading model|failed to load model/.test(text) ? "weights" : null;
}

/** A log is another pipe, so what it says of a request may come after the reply. */
export async function untilLogged(holds: () => boolean, mostMs: number): Promise<void> {
  for (let ms = 0; ms < mostMs && !holds(); ms += POLL_MS) await sleep(POLL_MS);
}
