/*
 * Times generation as llama-bench does, in the embedded engine's own libraries, and prints tokens a
 * second. node-llama-cpp adds a millisecond or two to each token, which a native build would not.
 * Its arguments are the libraries' folder, the model, threads, tokens, and 1 for flash attention.
 */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import koffi from "koffi";

/** Places of 32-bit fields in `llama_context_params`, in the one release that package.json allows. */
const FIELD = { ctx: 0, threads: 7, threadsBatch: 8, flashAttention: 13 } as const;
/** What those fields hold by default, which shows that they are still in these places. */
const USUAL = { ctx: 512, threads: 4, threadsBatch: 4, flashAttention: -1 } as const;
const CTX = 256;
/** Short runs are repeated for this long. */
const LEAST_MS = 500;

const [folder = "", path, ...numbers] = process.argv.slice(2);
const [threads = 1, tokens = 1, flashAttention = 1] = numbers.map(Number);
const [base, ggml, llama] = [/^libggml-base\./, /^libggml\./, /^libllama\./].map((pattern) =>
  koffi.load(join(folder, readdirSync(folder).find((name) => pattern.test(name)) ?? "")),
);
const call = <T>(library: typeof base, prototype: string, ...args: unknown[]): T =>
  library?.func(prototype)(...args) as T;

// A large struct is passed in memory, so a longer run of words can stand for it.
koffi.struct("params", { words: koffi.array("int32_t", 256) });
koffi.struct("batch", { count: "int32_t", tokens: "int32_t *", rest: koffi.array("uint64_t", 5) });
type Params = { words: Int32Array };

call(ggml, "void ggml_backend_load_all_from_path(const char *)", folder);
const defaults = call<Params>(llama, "params llama_model_default_params()");
const model = call(llama, "void *llama_model_load_from_file(const char *, params)", path, defaults);
if (!model) throw new Error("The embedded engine cannot load this model.");
const params = call<Params>(llama, "params llama_context_default_params()");
const names = Object.keys(FIELD) as (keyof typeof FIELD)[];
if (names.some((name) => params.words[FIELD[name]] !== USUAL[name]))
  throw new Error("node-llama-cpp is not the release that llamatach asks for. Install it again.");
params.words[FIELD.ctx] = CTX;
params.words[FIELD.threads] = params.words[FIELD.threadsBatch] = threads;
params.words[FIELD.flashAttention] = flashAttention;
const context = call(llama, "void *llama_init_from_model(void *, params)", model, params);
if (!context) throw new Error("The embedded engine cannot make a context.");
keepThreads();

const decode = llama?.func("int llama_decode(void *, batch)");
const batch = { count: 1, tokens: Int32Array.of(0), rest: new BigUint64Array(5) };
const memory = call(llama, "void *llama_get_memory(void *)", context);
generate(2);
let [allMs, allTokens] = [0, 0];
for (; allMs < LEAST_MS; allTokens += tokens) allMs += generate(tokens);
process.stdout.write(String((1000 * allTokens) / allMs));

/** Without a pool, ggml starts its threads again for each token. */
function keepThreads(): void {
  const cpu = call(ggml, "void *ggml_backend_reg_by_name(const char *)", "CPU");
  const find = "void *ggml_backend_reg_get_proc_address(void *, const char *)";
  const create = call(base, find, cpu, "ggml_threadpool_new");
  const poolParams = Buffer.alloc(1024);
  call(base, "void ggml_threadpool_params_init(void *, int)", poolParams, threads);
  const pool: unknown = koffi.call(create, koffi.proto("void *create(void *)"), poolParams);
  call(llama, "void llama_attach_threadpool(void *, void *, void *)", context, pool, null);
}

/** Milliseconds, from an empty cache. */
function generate(count: number): number {
  call(llama, "void llama_memory_clear(void *, bool)", memory, false);
  const startedMs = performance.now();
  for (let step = 0; step < count; step++) {
    // Different tokens go to different experts.
    batch.tokens[0] = (37 * step) % 251;
    if (decode?.(context, batch) !== 0) throw new Error("The embedded engine failed to decode.");
  }
  return performance.now() - startedMs;
}
