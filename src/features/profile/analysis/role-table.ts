/** Which functions have which role. To cover another engine, add its names to the lists. */
import type { Role } from "./roles.ts";

export interface Rule {
  role: Role;
  /**
   * Patterns with spaces between them. Each is tried on the whole of a name without its arguments,
   * and, unless it starts with `^`, on what follows any `::` in it.
   * `*` is any text, `?` any character, and `{a,b}` is either.
   */
  names?: string;
  /** The same, for the name of the library's file. */
  libraries?: string;
  /** The name and the library must both fit, where otherwise either is enough. */
  both?: true;
  /** It also calls real work, as a thread pool does, so its callees do not inherit the role. */
  ownOnly?: true;
  /** It yields to any role that its caller has. */
  lastResort?: true;
}

/** A frame takes the first rule that fits its name, or else the first that fits its library. */
export const RULES: readonly Rule[] = [
  {
    role: "runtime",
    names: "v8::* node::* Napi::* napi_* uv_* uv__* Builtins_* {JS,LazyCompile}:*",
    libraries: "node nodejs libnode.* libuv.* llama-addon.node",
    ownOnly: true,
  },
  {
    role: "loading",
    names: `llama_model_load* llama_load_model* llama_{init_from,new_context_with}_model llama_mmap::*
      llama_{model,model_base,vocab,vocab::impl}::load* llm_load_* gguf_{init,read}* gguf_reader::* ggml_cpu_init
      repack_* repack::{,tensor_traits::}repack *_repack_buffer_set_tensor iqk_repack_tensor kai_run_rhs_pack_* ggml_backend_load*
      gguf::{reader,mmap}::* model::loader::* Engine::load
      weights_{load,map,checksum} linear_init pack_{chunk,q8,with,kai_*} tokenizer_vocabulary
      ^_dl_{start,relocate,map,lookup,init,open}* ^dl_main ^do_lookup_x`,
  },
  {
    role: "waiting",
    names:
      "{cu,cuda,hip}{Stream,Event,Device,Ctx}Synchronize* ggml_backend_{cuda,metal,vk,sycl}_synchronize ggml_vk_wait_for_fence",
  },
  {
    role: "gpu",
    names: "ggml_{,backend_}{cuda,metal,vk,sycl,opencl}_*",
    libraries: `lib{cuda,cudart,cublas,nvidia-,amdhip,hsa-runtime,rocblas,hipblas,vulkan,ze_,OpenCL}*
      libggml-{cuda,hip,metal,vulkan,sycl,opencl}* Metal AGXMetal* IOGPU`,
  },
  {
    role: "graph",
    names: `llm_graph_* llm_build_* llama_build_graph llama_model*::{build_graph,graph::*} llama_batch_allocr::* llama_kv_ca*
      llama_memory_* llama_set_inputs ggml_{gallocr,dyn_tallocr,hash,new,visit_parents,build_forward,graph_plan}*
      ggml_backend_sched_{split_graph,alloc_graph,reserve,reset}*`,
  },
  {
    role: "attention",
    names: `*flash_attn* simd_gemm* Flash{Attn,MS,QK,QKV,QKfp32,QKbf16}* iqk_fa_* iqk_flash_helper* compute_helper*
      Helper{F16,BF16,Q*,IQ*}::* {iqk_gemm,mul_mat}_*_fa{,?}
      *flash_attention* attention attention_* attend Attention::* *_scaled_dot_product*`,
  },
  {
    role: "recurrent",
    names:
      "ggml_compute_forward_{ssm,rwkv,gla,gated_delta,delta_net}* iqk_{ssm,kda,fused_delta_net}* *deltanet*",
  },
  {
    role: "dequantise",
    names: `dequantize* dequant_* quant::dequant::dequant* iqk_{dequantize,convert}_*
      ggml_{,cpu_}{fp16,bf16}_to_fp32* ggml_{compute,lookup}_fp16_to_fp32`,
  },
  {
    role: "quantise",
    names: `quantize* ggml_quantize_* iqk_quantize_* ggml_{,cpu_}fp32_to_{fp16,bf16}* kai_run_lhs_*pack*`,
  },
  // The rest of llama-gguf's module of block formats.
  { role: "dequantise", names: "tensor::quant::dequant::*" },
  {
    role: "matmul",
    names: `ggml_vec_dot_* vec_dot_* ggml_gem{v,m}_* gem{v,m}{,_*} llamafile_sgemm* tinyBLAS* tinygemm_kernel_*
      ggml_compute_forward_{mul_mat,out_prod}* ggml_backend_{amx,blas}_mul_mat* forward_mul_mat* kai_*matmul*
      ggml::cpu::{repack,kleidiai}::tensor_traits::compute_forward* iqk_{mul_mat,moe_fused_up_gate,gemm}* mul_mat_* MulMat::*
      Dequantizer*::* iqp_gemm_* ggml_call_mul_mat ops::fused_{matvec,vecmat}*
      simd::dot_* matmul* matvec* vec_mat* linear linear_chunk Linear::forward
      cblas_?gem{m,v}* {s,d}gem{m,v}_* matrixmultiply::*`,
    libraries: "lib{openblas,blas,cblas,blis,mkl_,BLAS,armpl,ggml-blas}*",
  },
  { role: "softmax", names: "*soft_max* softmax* *_softmax*" },
  { role: "rope", names: "rope rope_* *_rope *_rope_* *_mrope_* rotate_pairs" },
  {
    role: "norm",
    names: `norm *_norm *_norm_* {rms,layer}norm* {RMS,Layer}Norm::* ggml_vec_cvar_* iqk_rms_* simd::sum_of_squares*`,
  },
  {
    role: "activation",
    // The compiler inlines ggml's GELU and SiLU into the function that chooses between them.
    names:
      "*{silu,gelu,swiglu,geglu,reglu}* *_glu *_glu_* ggml_*_{relu,sigmoid,tanh}* ggml_compute_forward_unary",
  },
  {
    role: "memory",
    names: `{,_,__,_platform_}mem{cpy,move,set,pcpy}{,_*} {,__}bzero* ^{,__libc_,__GI___libc_,_int_,je_,mi_,tc_}{malloc,calloc,realloc,free,memalign}
      cfree posix_memalign aligned_alloc malloc_* sysmalloc* tcache_* unlink_chunk _int_free_* operator?{new,delete}*
      __rust_{,de,re}alloc* __rdl_* alloc::{alloc,raw_vec}::* {,__,__GI___}{mmap,munmap,mremap,madvise,brk}{,64}
      ggml_compute_forward_{dup,cpy,cont,concat,get_rows,set,repeat,pad}* ggml_aligned_{malloc,free}
      ggml_backend_tensor_{get,set,copy}* ggml_backend_cpu_buffer_{get_tensor,set_tensor,cpy_tensor,clear}`,
    libraries: "lib{jemalloc,tcmalloc,mimalloc,system_malloc}*",
  },
  {
    role: "elementwise",
    names: `ggml_compute_forward_{add,sub,mul,div,scale,sqr,sqrt,sum,mean,clamp,argsort,argmax,top_k,diag_mask,multi_add,fused_mul}{,1,_*}
      ggml_vec_{add,sub,mul,mad,mad1,scale,cpy,set,max,sum}_* {apply,vec}_{binary,unary}_op* {binary,unary}_op iqk_{mul_multi_add,topk_moe,argsort,sumrows_div}
      {ops,simd,CpuBackend}::{add,mul,scale,axpy,sum,max}{,_*}`,
  },
  {
    role: "tokeniser",
    names: `llm_tokenizer_* unicode_{regex_split,cpt,byte_}* {llama,common}_{,de}tokenize* {llama,common}_token_to_piece*
      llama_vocab::{,impl::}{tokenize*,detokenize,token_to_piece} tokenizer{,s}::* tokenizer_* AddonModel::{T,Det}okenize`,
  },
  {
    role: "sampler",
    names: `llama_sampler_* llama_sample_* llama_sampling_* common_sampler* llama_token_data_array_* llama_grammar_*
      sampling::* sample_{token,likeliest,by_chance} AddonContextSampleTokenWorker::Execute AddonSampler::*`,
  },
  {
    role: "paging",
    names: `{,asm_}exc_page_fault {,do_,__do_}page_fault do_user_addr_fault {,__}handle_mm_fault {,el0_}{da,do_mem_abort}
      do_anonymous_page do_huge_pmd_anonymous_page filemap_{fault,map_pages} clear_page_* clear_huge_page`,
  },
  {
    role: "waiting",
    names: `ggml_barrier* *poll_for_work ggml_graph_compute_check_for_work ggml_thread_cpu_relax pool_wait
      __kmp* kmp_flag* {gomp,GOMP}_* do_{spin,wait} rayon_core::{sleep,registry,latch}::* crossbeam_{deque,epoch}::* parking_lot*::*
      ^{,__,___,__GI_,__GI___}{sched_yield,nanosleep,clock_nanosleep,usleep,epoll_wait,epoll_pwait,poll,ppoll,select,wait4,waitpid}
      {,_,__,___}pthread_{cond_,mutex_,barrier_,spin_,join,clockjoin}* *futex* *lll_lock_* {,__new_}sem_wait* *_sys_sched_yield
      cpu_idle* cpuidle_* do_idle {default,intel,poll}_idle* {,pv_}native_safe_halt
      __ulock_wait* __semwait_signal __psynch_{cv,mutex}wait __workq_kernreturn kevent* mach_msg{,2}_trap semaphore_*wait_trap swtch_pri`,
    libraries: "lib{gomp,omp,iomp5}{.,-}*",
    ownOnly: true,
  },
  // macOS's `sample` also sees a thread that is blocked.
  {
    role: "waiting",
    names: "read poll __accept __select __recvfrom __sigwait",
    libraries: "libsystem_kernel.dylib",
    both: true,
    ownOnly: true,
  },
  {
    role: "graph",
    names: `ggml_graph_compute* ggml_compute_forward ggml_backend_{,cpu_,sched_}{graph_compute,compute_splits}* ggml_cpu_{extra_compute_forward,try_fuse_ops}
      llama_decode* llama_context::{decode,process_ubatch,graph_compute} pool_{run,work,worker}`,
    ownOnly: true,
  },
  {
    role: "io",
    names: `^{,__,__GI_,__GI___,__libc_,__GI___libc_}{read,write,pread,pwrite,readv,writev,open,close,send,recv}{,64,_nocancel}
      {,_IO_}{fread,fwrite,fflush} _IO_* {,v}{,f}printf {ksys,vfs}_{read,write} httplib::detail::* std::io::stdio::*`,
    ownOnly: true,
  },
  // An interrupt is no part of the function that it happens to stop.
  {
    role: "system",
    names: "asm_sysvec_* {,asm_}common_interrupt {,smp_}apic_timer_interrupt el{0,1}_interrupt",
  },
  { role: "system", libraries: "[kernel] libsystem_kernel.dylib", ownOnly: true, lastResort: true },
];

/** Callees with these roles are a part of the caller's work. */
export const TAKES_OVER: Readonly<Partial<Record<Role, readonly Role[]>>> = {
  attention: ["matmul", "dequantise", "quantise", "elementwise"],
  recurrent: ["matmul", "elementwise"],
  norm: ["matmul", "elementwise"],
  softmax: ["elementwise"],
  activation: ["elementwise"],
  sampler: ["softmax", "tokeniser"],
  // These only add a node to the graph: ggml_rope_ext, llm_graph_context::build_norm.
  graph: ["matmul", "attention", "softmax", "rope", "norm", "activation"],
  // The kernel reads a file or takes a lock to serve the fault.
  paging: ["memory", "io"],
  loading: [
    "memory",
    "paging",
    "io",
    "tokeniser",
    "quantise",
    "dequantise",
    "activation",
    "graph",
    "gpu",
  ],
  // On the CPU, a kernel of the GPU is only its launch.
  gpu: ["matmul", "attention", "softmax", "rope", "norm", "activation", "quantise", "dequantise"],
  waiting: ["gpu"],
};

/** Standard libraries work for whoever calls them, and have no role by themselves. */
export const HELPERS: Pick<Rule, "names" | "libraries"> = {
  names:
    "{std,core,__gnu_cxx}::* syscall ggml_{is_*,get_*,nrows,nelements,nbytes,blck_size,type_size,row_size,time_us}",
  libraries: "lib{c,m,mvec,stdc++,c++,pthread,gcc_s}{.,-}* libsystem_* ld-* [vdso] perf-*.map",
};
