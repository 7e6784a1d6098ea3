import fc from "fast-check";
import { expect, test } from "vitest";
import { callTree } from "../../src/features/profile/analysis/paths.ts";
import { analyse } from "../../src/features/profile/analysis/hotspots.ts";
import { importFile } from "../../src/features/profile/import/import.ts";
import { isFallback, roleOf } from "../../src/features/profile/analysis/roles.ts";
import { inPhases } from "../../src/features/profile/data/profile.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { sample } from "../support/needs.ts";
import { INFERENCE, profileOf } from "./profiles.ts";

const roleOfLine = (line) => {
  const { frames, stacks } = profileOf([[line, 1]]);
  return roleOf(stacks[0].frames.map((index) => frames[index]));
};

const STACKS = {
  matmul: [
    "ggml_vec_dot_q4_K_q8_K",
    "ggml_gemv_q4_0_8x8_q8_0",
    "ggml_compute_forward_mul_mat.isra.0",
    "void (anonymous namespace)::tinyBLAS_Q0_AVX<block_q8_0, block_q8_0, float>::gemm4xN<4>(long, long) [clone .constprop.1]",
    "(anonymous namespace)::mul_mat_qX_K_q8_2_X4_T<(anonymous namespace)::DequantizerQ4K_AVX2, 1>",
    "llama_gguf::backend::cpu::simd::dot_q4_k",
    "llama_gguf::backend::cpu::ops::vec_mat_q::{{closure}}",
    "kai_run_matmul_clamp_f32_qai8dxp1x8_qsi4cxp4x8_1x4x32_neon_dotprod",
    "pool_worker;linear_chunk;matmul_avx2_q8",
    "[libopenblas.so.0]",
    "GOMP_parallel@libgomp.so.1;ggml_compute_forward_mul_mat;[libggml-cpu.so]",
    "llama_gguf::backend::cpu::ops::matvec;rayon_core::registry::in_worker;rayon::iter::plumbing::bridge",
  ],
  attention: [
    "ggml_compute_forward_flash_attn_ext;ggml_vec_dot_f16",
    "ggml_compute_forward_flash_attn_ext;__expf_fma@libm.so.6",
    "(anonymous namespace)::FlashQKV<64, 2, 128>::accumulate_qkv;mul_mat_Qx_Qy_MxN",
    "<llama_gguf::model::layers::Attention as Layer>::forward",
    "attention_head",
  ],
  dequantise: ["dequantize_row_q6_K", "llama_gguf::tensor::quant::dequant::dequantize_q4_k"],
  quantise: ["ggml_compute_forward_mul_mat;quantize_row_q8_K_ref", "ggml_quantize_mat_q8_0_4x8"],
  softmax: ["ggml_vec_soft_max_f32", "attention_head;softmax"],
  rope: ["ggml_compute_forward_rope_flt<float>"],
  norm: ["ggml_compute_forward_rms_norm", "layernorm"],
  activation: ["ggml_vec_swiglu_f32", "ggml_compute_forward_unary", "gelu"],
  elementwise: ["ggml_compute_forward_mul", "ggml_compute_forward_add_non_quantized"],
  memory: ["__memmove_avx512_unaligned_erms", "operator new(unsigned long)", "main;_int_malloc"],
  paging: ["memcpy;asm_exc_page_fault@[kernel];post_alloc_hook@[kernel]"],
  tokeniser: ["llm_tokenizer_bpe_session::tokenize", "llama_gguf::tokenizer::Tokenizer::encode"],
  sampler: ["llama_sampler_top_k_impl;std::__introsort_loop<x>", "sample_token;softmax"],
  graph: ["llm_graph_context::build_norm;ggml_rms_norm", "ggml_graph_compute_thread"],
  gpu: ["ggml_cuda_flash_attn_ext;[libcuda.so.1]"],
  waiting: [
    "[libgomp.so.1.0.0]",
    "ggml_compute_forward_mul_mat;ggml_barrier",
    "__kmp_hyper_barrier_release",
    "[libgomp.so.1];syscall@libc.so.6;do_syscall_64@[kernel]",
    "cudaStreamSynchronize;[libcuda.so.1]",
  ],
  loading: ["llama_model_load;memcpy", "kai_run_rhs_pack_kxn_f32p8x1biasf32_f32_f32_neon"],
  runtime: ["Builtins_LoadIC", "v8::internal::Scavenger::Process@node"],
  system: ["_raw_spin_lock@[kernel]", "ggml_vec_dot_f16;asm_sysvec_apic_timer_interrupt@[kernel]"],
};

test.for(Object.entries(STACKS))("finds %s", ([role, lines]) => {
  expect(lines.map((line) => [line, roleOfLine(line)])).toEqual(lines.map((line) => [line, role]));
});

test.for([
  "main;normalize_path",
  "main;europe_property",
  "std::vector<ggml_vec_dot_q4_0>::push_back",
  "<my::Task as core::future::Future>::poll",
  "start@dyld;main",
  "__expf_fma@libm.so.6",
  "[unknown]",
  "[kernel];strlen@libc.so.6",
  // A caller that runs any kind of work says nothing of its callee.
  "GOMP_parallel@libgomp.so.1;my_kernel",
  "llama_decode;ggml_graph_compute_thread;[libggml-cpu.so]",
  "node::Start@node;my_addon_function@addon.node",
])("gives no role to %s", (line) => {
  expect(roleOfLine(line)).toBeNull();
});

test("marks fallbacks by their names", () => {
  const names = ["ggml_vec_dot_q4_0_q8_0_generic", "quantize_row_q8_K_ref.isra.0", "a::dot_scalar"];
  expect([...names, "ggml_vec_dot_f16", "f<x_ref>"].filter(isFallback)).toEqual(names);
});

test("finds the threads that macOS's sample saw blocked", async (context) => {
  const { profile } = await importFile(localTarget, sample(context, "profiles/inferno/sample.txt"));
  const { samples, roles } = analyse(profile);
  // Of 2,475, there are 825 in __ulock_wait and 221 in read.
  expect([samples, roles.find(({ name }) => name === "waiting").samples]).toEqual([2475, 1046]);
});

test("weighs by period, and counts a recursive function once", () => {
  const lines = [
    ["main;walk;walk;walk", 9, { weight: 10 }],
    ["main;walk;leaf;walk;leaf", 1, { weight: 30 }],
  ];
  expect(analyse(profileOf(lines)).hotspots).toMatchObject([
    { name: "leaf", self: 0.75, total: 0.75, samples: 1 },
    { name: "walk", self: 0.25, total: 1, samples: 9 },
    { name: "main", self: 0, total: 1, role: null },
  ]);
});

test("splits the time by role, thread, library and phase", () => {
  const { roles, threads, libraries } = analyse(INFERENCE);
  const shares = (list) => Object.fromEntries(list.map(({ name, share }) => [name, share]));
  expect(shares(roles)).toEqual({ matmul: 0.62, attention: 0.15, memory: 0.13, waiting: 0.1 });
  expect(shares(threads)).toEqual({ all: 0.9, worker: 0.1 });
  expect(shares(libraries)).toEqual({ "libggml-cpu.so": 0.6, null: 0.4 });
  const phased = profileOf([
    ["a", 5, { phase: "load" }],
    ["b", 2, { phase: "prompt" }],
  ]);
  expect(analyse(inPhases(phased, ["prompt"])).hotspots).toMatchObject([{ name: "b", self: 1 }]);
  expect(callTree(phased, { inverted: true }).map(({ name }) => name)).toEqual(["load", "prompt"]);
});

test("each call's total is its self and its callees, and the inverted roots are the self times", () => {
  const stack = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 5 });
  const lines = fc.array(fc.tuple(stack, fc.integer({ min: 1, max: 99 })), { minLength: 1 });
  const sum = (calls) => calls.reduce((all, { total }) => all + total, 0);
  const check = ({ self, total, callees }) => {
    expect(self + sum(callees)).toBeCloseTo(total);
    callees.forEach(check);
  };
  fc.assert(
    fc.property(lines, (given) => {
      const profile = profileOf(given);
      check({ self: 0, total: 1, callees: callTree(profile, { least: 0 }) });
      const roots = callTree(profile, { least: 0, inverted: true });
      for (const { name, self } of analyse(profile).hotspots)
        expect(roots.find((root) => root.name === name)?.total ?? 0).toBeCloseTo(self);
    }),
    { seed: 1, numRuns: 50 },
  );
});
