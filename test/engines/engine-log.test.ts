import { LoadReportReader } from "../../src/engines/load-report.ts";
import { describe, expect, test } from "vitest";
import { MIB } from "../../src/system/units.ts";
import { generationSpeed, promptSpeed } from "../../src/engines/endpoint.ts";
import { EngineLog } from "../../src/engines/engine-log.ts";
import { LoggedTimings, countsOf } from "../../src/engines/llama/server-timings.ts";
import { sample } from "../support/needs.ts";
import { fixture, LINE_ENDS, readText } from "./setup.ts";

const EXIT_1 = { code: 1, signal: null, startError: null };

function logOf(...texts) {
  const log = new EngineLog();
  for (const line of texts.join("\n").split("\n")) log.add(line);
  return log;
}

test("an abort is explained by its cause, and not by gdb's stack", () => {
  const log = logOf("ggml-impl.h:318: fatal error", "#2  0x00007fd99b8b772e in ggml_abort ()");
  expect(log.explain({ ...EXIT_1, code: null, signal: "SIGABRT" }).failure.message).toBe(
    "Ended by SIGABRT: ggml-impl.h:318: fatal error",
  );
});

describe.for(LINE_ENDS)("sample logs with %s", ([, end]) => {
  const text = (context, name) => readText(sample(context, name), end);

  test.for([
    ["oom-cuda-weights.txt", "CUDA0", "weights"],
    ["oom-rocm-compute.txt", "ROCm0", "compute"],
    ["oom-cuda-runtime.txt", "CUDA0", "compute"],
    ["oom-metal.txt", null, "compute"],
    ["oom-vulkan.txt", null, null],
  ])("%s is out of memory", ([name, device, buffer], context) => {
    const loaded = "f: using device CUDA0 - 24000 MiB free\nf: CUDA0 buffer size = 9.00 MiB";
    const log = logOf(loaded, text(context, `failures/${name}`));
    expect(log.explain(EXIT_1).failure).toMatchObject({ kind: "out-of-memory", device, buffer });
  });

  test("Metal's failure voids a result, even once the next test has begun", (context) => {
    const log = logOf(text(context, "failures/oom-metal.txt"), "llama_context: n_ctx = 512");
    expect(log.invalidatingFailure().failure.kind).toBe("out-of-memory");
  });

  test("a failure that was recovered from is not blamed for a later crash", (context) => {
    const log = logOf(text(context, "failures/oom-recovered-not-fatal.txt"));
    expect(log.invalidatingFailure()).toBeNull();
    expect(log.explain({ ...EXIT_1, code: null, signal: "SIGSEGV" }).failure.kind).toBe("crash");
  });

  test("a rejected cache type is a setting, and no cause is a crash", (context) => {
    const verbose = logOf(text(context, "engines/v0.4.0-fails-midway.err"));
    expect(verbose.explain(EXIT_1).failure).toMatchObject({
      kind: "setting",
      message: expect.stringMatching(/requires flash_attn to be enabled$/),
    });
    expect(verbose.report()).toMatchObject({ devices: [], fa: false });
    const quiet = logOf(text(context, "engines/ik-bad-cache.err"));
    expect(quiet.explain(EXIT_1).failure.kind).toBe("crash");
  });
});

test.for([
  ["error loading model architecture: unknown model architecture: 'x'", "model"],
  ["gguf_init_from_file: invalid magic characters", "model"],
  ["error loading model: CLIP cannot be used as main model", "model"],
  ["error loading model: tensor 'x' data is not within the file bounds", "model"],
  ["tensor 'x' has invalid ggml type 144", "model"],
  ["vk::Queue::submit: ErrorDeviceLost", "crash"],
  ["llama-bench: error while loading shared libraries: libggml.so", "engine"],
  ["./llama-bench: /lib/libc.so.6: version `GLIBC_2.38' not found (required by x)", "engine"],
  ["dyld[71]: Library not loaded: @rpath/libllama.dylib", "engine"],
  ["dyld[71]: Symbol not found: _cblas_sgemm$NEWLAPACK$ILP64", "engine"],
  ["MapViewOfFile failed: The paging file is too small for this operation", "out-of-memory"],
  ["error: invalid parameter for argument: -ctk", "setting"],
  ["can't allocate 123 Bytes of memory on device", "out-of-memory"],
  ["ggml_aligned_malloc: insufficient memory (attempted to allocate 9.00 MB)", "out-of-memory"],
  ["ggml_cuda_host_malloc: failed to allocate 9.00 MiB of pinned memory", "crash"],
  ["llama_model_loader: - kv 3: general.description str = never out of memory", "crash"],
])("%s: %s", ([line, kind]) => {
  expect(logOf(line).explain(EXIT_1).failure.kind).toBe(kind);
});

test.for([
  ["CUDA1_Split", "CUDA1"],
  ["RPC0[a:1]", "RPC0"],
  ["RPC0[b:2]", "RPC1"],
  ["RPC1[b:2]", "RPC2"],
  ["RPC[127.0.0.1:50052]", "RPC[127.0.0.1:50052]"],
  ["CUDA_Host", "CPU"],
  ["CPU_REPACK", "CPU"],
])("a failed %s buffer is on %s", ([buffer, device]) => {
  const servers = ["a:1", "b:2", "b:2"].map(
    (server, index) => `load: using device RPC${index} (${server}) (unknown id) - 9 MiB free`,
  );
  const log = logOf(
    ...servers,
    `alloc_tensor_range: failed to allocate ${buffer} buffer of size 9`,
  );
  expect(log.explain(EXIT_1).failure.device).toBe(device);
});

test("an illegal instruction is blamed on the compiler only where AMX was in use", () => {
  const cause = (buffer) =>
    logOf(`load_tensors:          ${buffer} model buffer size =     0.57 MiB`).explain({
      ...EXIT_1,
      code: null,
      signal: "SIGILL",
    }).failure;
  expect(cause("AMX")).toMatchObject({
    kind: "engine",
    message: expect.stringMatching(/-fno-dse/),
  });
  expect(cause("CPU_REPACK").message).toContain("newer CPU");
});

test("Windows says only by its exit code that a DLL is missing", () => {
  expect(logOf("").explain({ ...EXIT_1, code: 3_221_225_781 }).failure).toMatchObject({
    kind: "engine",
    message: expect.stringContaining("DLL is missing"),
  });
});

test("a report holds the last load, each buffer on its own device", () => {
  const load = (weightsMiB) => `llama_model_loader: loaded meta data with 21 key-value pairs
load: using device CUDA0 (RTX (Ada)) (0000:01:00.0) - 8000 MiB free
load_tensors: offloaded 20/33 layers to GPU
load_tensors:   CPU_Mapped model buffer size =   100.00 MiB
load_tensors:        CUDA0 model buffer size =   ${weightsMiB}.00 MiB
llama_context: constructing llama_context
llama_context: flash_attn    = auto
llama_kv_cache:      CUDA0 KV buffer size =    10.00 MiB
llama_kv_cache:      CUDA0 KV buffer size =     2.00 MiB
sched_reserve: Flash Attention was auto, set to disabled
sched_reserve:      CUDA0 compute buffer size =    40.00 MiB
sched_reserve:      CUDA0 compute buffer size =    30.00 MiB
sched_reserve:  CUDA_Host compute buffer size =     4.00 MiB`;
  expect(logOf(load(0), load(500)).report()).toMatchObject({
    ngl: 20,
    fa: false,
    host: { weightsBytes: 100 * MIB, cacheBytes: 0, computeBytes: 4 * MIB },
    devices: [
      {
        name: "CUDA0",
        freeBytes: 8000 * MIB,
        use: { weightsBytes: 500 * MIB, cacheBytes: 12 * MIB, computeBytes: 30 * MIB },
      },
    ],
  });
  expect(logOf("nothing of note").report()).toBeNull();
});

test("a server's logged timings leave the first token out of the generation speed", async () => {
  const logged = new LoggedTimings();
  const second = logged.of(1);
  for (const ms of ["1.00", "20.00"]) {
    logged.add(`prompt eval time =      ${ms} ms /     2 tokens (    1.37 ms per token)`);
    logged.add("       eval time =      35.00 ms /     8 tokens (    3.32 ms per token)");
  }
  const counts = countsOf(await second);
  expect(promptSpeed(counts)).toBeCloseTo(100, 9);
  expect(generationSpeed(counts)).toBeCloseTo(200, 9);
});

test.for(LINE_ENDS)("ik_llama.cpp's CPU is no device to offload to, with %s", ([, end]) => {
  const report = logOf(readText(fixture("ik-load.txt"), end)).report();
  expect(report).toMatchObject({ devices: [], fa: true, host: { cacheBytes: MIB / 2 } });
  expect(Math.min(report.host.weightsBytes, report.host.computeBytes)).toBeGreaterThan(0);
});

test("a draft model's buffers on a device are reported apart from the model's", () => {
  const reader = new LoadReportReader();
  const load = (file, mib) => [
    `llama_model_loader: loaded meta data with 30 key-value pairs and 290 tensors from ${file}`,
    "llama_model_load_from_file_impl: using device CUDA0 (GPU) - 8000 MiB free",
    `load_tensors:   CPU_Mapped model buffer size = ${mib / 10} MiB`,
    `load_tensors:        CUDA0 model buffer size = ${mib} MiB`,
    `llama_kv_cache:      CUDA0 KV buffer size = ${mib / 2} MiB`,
  ];
  for (const line of [...load("big.gguf", 1000), ...load("small.gguf", 100)]) reader.add(line);
  expect(reader.report()).toMatchObject({
    devices: [{ use: { weightsBytes: 1000 * 2 ** 20 } }],
    drafterBytes: 150 * 2 ** 20,
  });
});
