/** How llama-server and llama-bench spell each setting, in every dialect. */
import { CACHE_TYPES, type CacheType } from "../../model/model.ts";
import type { Drafting } from "../drafting.ts";
import type { SettingName, Settings } from "../settings.ts";
import { SPLIT_MODES } from "../setting-table.ts";
import type { BenchDialect, ServerDialect } from "./dialect.ts";
import { DRAFT_FLAGS, draftWords } from "./draft-spelling.ts";
import { bare, type Flag, flag, ON } from "./flag.ts";

/** What a user's command, with its variables, gives to each flag. */
export interface GivenFlags {
  /** A bare flag gives `on`. */
  text(flag: string): string | undefined;
  whole(flag: string): number | undefined;
  /** Of a switch and its opposite, whichever comes last. */
  toggle(on: string, off: string): boolean | undefined;
  layers: number;
  logicalCpus: number;
}

export interface Spelling<Value> {
  /** llama-server's flags for it, under names of our own. */
  flags: Record<string, Flag>;
  /** A build has the setting if llama-bench has one of these or, without `bench`, its server. */
  needs?: readonly string[];
  /** The server's default, where that is not the table's. */
  usual?(server: ServerDialect): Value;
  /** The server's words for a value. None, where leaving the flags out gives it. */
  write(value: Value, server: ServerDialect, settings: Settings): string[];
  /** Whether a new command has those words. Default: if the value is not the server's own. */
  stated?(settings: Settings, server: ServerDialect): boolean;
  /** Missing for drafting and overrides, whose flags add up and have readers in `command/`. */
  read?(given: GivenFlags): Value | undefined;
  /** It changes only how requests share the server, so llama-bench can time a setting that has it. */
  forRequests?: true;
  /** llama-bench's flags, and the fields by which its row shows that it obeyed. Missing if it has none. */
  bench?(value: Value, dialect: BenchDialect): BenchSpelling;
}

export interface BenchSpelling {
  flags?: Record<string, string> | false;
  fields?: Record<string, string | number | boolean> | false;
}

const always = (): boolean => true;
const only = (wanted: boolean, ...words: string[]): string[] => (wanted ? words : []);
const bit = (value: boolean): string => (value ? "1" : "0");

/** A value that both programs take after one flag, and that llama-bench reports in `field`. */
function valued<Value extends string | number>(
  word: string,
  field: string,
): Pick<Spelling<Value>, "write" | "bench"> {
  return {
    write: (value) => [word, String(value)],
    bench: (value) => ({ flags: { [word]: String(value) }, fields: { [field]: value } }),
  };
}

/** A number after one of the server's flags. */
function forRequests(
  name: string,
  { spellings }: Flag,
): Pick<Spelling<number>, "needs" | "write" | "read" | "forRequests"> {
  return {
    forRequests: true,
    needs: spellings,
    write: (value, { flags }) => [
      spellings.find((one) => flags.includes(one)) ?? spellings[0] ?? "",
      String(value),
    ],
    read: (given) =>
      /^-?[\d.]+$/.test(given.text(name) ?? "") ? Number(given.text(name)) : undefined,
  };
}

const SLOTS = flag("-np --parallel", "LLAMA_ARG_N_PARALLEL");
const CONTEXT = flag("-c --ctx-size", "LLAMA_ARG_CTX_SIZE");
const SIMILARITY = flag("-sps --slot-prompt-similarity");
const CACHE_RAM = flag("--cache-ram -cram", "LLAMA_ARG_CACHE_RAM");
const REUSE = flag("--cache-reuse", "LLAMA_ARG_CACHE_REUSE");
const CHECKPOINTS = flag("--ctx-checkpoints -ctxcp --swa-checkpoints", "LLAMA_ARG_CTX_CHECKPOINTS");

/** One of our three types that is at least as large, for the memory estimate. */
function nearestCache(type: string | undefined): CacheType | undefined {
  if (type === undefined) return undefined;
  return CACHE_TYPES.find((known) => known === type) ?? (/^i?q/.test(type) ? "q8_0" : "f16");
}

/** A config.ini may change any default, so there these are always stated. */
function statesCache({ ctk, ctv }: Settings, { configured }: ServerDialect): boolean {
  return configured === true || ctk !== "f16" || ctv !== "f16";
}

/** To llama-server, 0 and below mean every logical CPU. */
function threadCount(given: GivenFlags, name: string): number | undefined {
  const count = given.whole(name);
  return count !== undefined && count <= 0 ? given.logicalCpus : count;
}

/** In the order in which a new command has them. */
export const SPELLINGS = {
  ngl: {
    flags: { ngl: flag("-ngl --gpu-layers --n-gpu-layers", "LLAMA_ARG_N_GPU_LAYERS") },
    ...valued<number>("-ngl", "n_gpu_layers"),
    stated: always,
    read(given) {
      const ngl = given.whole("ngl");
      if (given.text("ngl") === "all" || ngl === -2) return given.layers + 1;
      return ngl === undefined || ngl < 0 ? undefined : Math.min(ngl, given.layers + 1);
    },
  },
  cpuOnly: {
    flags: { devices: flag("-dev --device", "LLAMA_ARG_DEVICE") },
    needs: ["--device"],
    write: (on) => only(on, "-dev", "none"),
    read: (given) => given.text("devices") === "none" || undefined,
    bench: (on) => (on ? { flags: { "-dev": "none" }, fields: { devices: "none" } } : {}),
  },
  // Before the counts, since the server takes the first rule that matches.
  overrides: {
    flags: { overrides: flag("-ot --override-tensor", "LLAMA_ARG_OVERRIDE_TENSOR") },
    needs: ["-ot"],
    write: (rules) => only(rules !== "", "-ot", rules),
    stated: always,
    bench: (rules, { ik }) => ({
      flags: rules !== "" && { "-ot": ik ? rules : rules.replaceAll(",", ";") },
    }),
  },
  ncmoe: {
    flags: {
      ncmoe: flag("--n-cpu-moe -ncmoe", "LLAMA_ARG_N_CPU_MOE"),
      allExperts: bare("--cpu-moe -cmoe", "LLAMA_ARG_CPU_MOE"),
    },
    needs: ["--n-cpu-moe"],
    write: (layers) => only(layers > 0, "--n-cpu-moe", String(layers)),
    read: (given) =>
      ON.test(given.text("allExperts") ?? "") ? given.layers : given.whole("ncmoe"),
    bench: (layers) => ({
      flags: layers > 0 && { "--n-cpu-moe": String(layers) },
      fields: { n_cpu_moe: layers },
    }),
  },
  ncffn: {
    flags: { ncffn: flag("--n-cpu-ffn -ncffn", "LLAMA_ARG_N_CPU_FFN") },
    // A program that lacks the flag is told the same in overrides.
    needs: ["-ot"],
    write: (layers) => only(layers > 0, "--n-cpu-ffn", String(layers)),
    read: (given) => given.whole("ncffn") || undefined,
    bench: (layers) => ({ flags: layers > 0 && { "--n-cpu-ffn": String(layers) } }),
  },
  kvOffload: {
    flags: {
      kvOffload: bare("-kvo --kv-offload", "LLAMA_ARG_KV_OFFLOAD"),
      cacheOnCpu: bare("--no-kv-offload -nkvo", "LLAMA_ARG_NO_KV_OFFLOAD"),
    },
    needs: ["--no-kv-offload"],
    write: (on) => only(!on, "--no-kv-offload"),
    read: (given) => given.toggle("kvOffload", "cacheOnCpu"),
    bench: (on) => ({ flags: !on && { "-nkvo": "1" }, fields: { no_kv_offload: !on } }),
  },
  split: {
    flags: { split: flag("-ts --tensor-split", "LLAMA_ARG_TENSOR_SPLIT") },
    needs: ["--tensor-split"],
    write: (shares) => ["-ts", shares.join(",")],
    read: (given) => given.text("split")?.split(/[,/]/).map(Number),
    bench: (shares) => ({ flags: { "-ts": shares.join("/") } }),
  },
  splitMode: {
    flags: { splitMode: flag("-sm --split-mode", "LLAMA_ARG_SPLIT_MODE") },
    needs: ["--split-mode"],
    write: (mode) => ["-sm", mode],
    read: (given) => SPLIT_MODES.find((mode) => mode === given.text("splitMode")),
    bench: (mode) => ({ flags: mode !== "layer" && { "-sm": mode }, fields: { split_mode: mode } }),
  },
  fa: {
    flags: {
      // Bare in older builds, so it takes a value only if one follows.
      fa: bare("-fa --flash-attn", "LLAMA_ARG_FLASH_ATTN"),
      noFa: bare("-no-fa --no-flash-attn"),
    },
    usual: (server) => server.faByDefault,
    write: (on, server) =>
      server.faValue
        ? ["-fa", on ? "on" : "off"]
        : only(on !== server.faByDefault, on ? "-fa" : "-no-fa"),
    stated: always,
    read: (given) => given.toggle("fa", "noFa"),
    bench: (on, { faWords }) => ({
      flags: { "-fa": faWords ? (on ? "on" : "off") : bit(on) },
      fields: { flash_attn: on },
    }),
  },
  ctk: {
    flags: { ctk: flag("-ctk --cache-type-k", "LLAMA_ARG_CACHE_TYPE_K") },
    ...valued<CacheType>("-ctk", "type_k"),
    stated: statesCache,
    read: (given) => nearestCache(given.text("ctk")),
  },
  ctv: {
    flags: { ctv: flag("-ctv --cache-type-v", "LLAMA_ARG_CACHE_TYPE_V") },
    ...valued<CacheType>("-ctv", "type_v"),
    stated: statesCache,
    read: (given) => nearestCache(given.text("ctv")),
  },
  batch: {
    flags: { batch: flag("-b --batch-size", "LLAMA_ARG_BATCH") },
    ...valued<number>("-b", "n_batch"),
    stated: always,
    read: (given) => given.whole("batch") || undefined,
  },
  ubatch: {
    flags: { ubatch: flag("-ub --ubatch-size", "LLAMA_ARG_UBATCH") },
    ...valued<number>("-ub", "n_ubatch"),
    stated: always,
    read: (given) =>
      Math.min(given.whole("ubatch") ?? 0, given.whole("batch") || Infinity) || undefined,
  },
  threads: {
    flags: { threads: flag("-t --threads", "LLAMA_ARG_THREADS") },
    ...valued<number>("-t", "n_threads"),
    stated: always,
    read: (given) => threadCount(given, "threads"),
  },
  threadsBatch: {
    flags: { threadsBatch: flag("-tb --threads-batch") },
    write: (count, { configured }, { threads }) =>
      only(configured === true || count !== threads, "-tb", String(count)),
    stated: always,
    read: (given) => threadCount(given, "threadsBatch") ?? threadCount(given, "threads"),
    // llama-bench has one -t, which a probe of the prompt sets to this.
    bench: () => ({}),
  },
  mmap: {
    flags: {
      loadMode: flag("--load-mode -lm", "LLAMA_ARG_LOAD_MODE"),
      mmap: bare("--mmap", "LLAMA_ARG_MMAP"),
      noMmap: bare("--no-mmap", "LLAMA_ARG_NO_MMAP"),
    },
    needs: ["--load-mode", "--mmap"],
    usual: ({ unmapped }) => !unmapped,
    write: (on, { flags, unmapped }) =>
      on
        ? only(unmapped === true, "--load-mode", "mmap")
        : flags.includes("--load-mode")
          ? ["--load-mode", "none"]
          : ["--no-mmap"],
    // With no device in use, any build maps the file unasked.
    stated: ({ mmap, cpuOnly }, { unmapped = false }) => mmap === (unmapped && !cpuOnly),
    read(given) {
      const [mode = "", toggled] = [given.text("loadMode"), given.toggle("mmap", "noMmap")];
      if (/^(none|mlock|dio)$/.test(mode)) return false;
      return toggled ?? (mode.startsWith("mmap") || undefined);
    },
    bench(on, { flags, unmapped }) {
      if (on && !unmapped) return {};
      const mode = on ? "mmap" : "none";
      return {
        flags: Object.fromEntries([
          flags.includes("--load-mode") ? ["--load-mode", mode] : ["-mmp", "0"],
        ]),
        fields: { use_mmap: on, load_mode: mode },
      };
    },
  },
  fmoe: {
    flags: { fmoe: bare("-fmoe --fused-moe"), noFmoe: bare("-no-fmoe --no-fused-moe") },
    needs: ["--fused-moe"],
    // ik_llama.cpp's server has a switch only for the opposite of its default.
    usual: ({ flags }) => flags.includes("--no-fused-moe"),
    write: (on, { flags }) =>
      only(on !== flags.includes("--no-fused-moe"), on ? "-fmoe" : "-no-fmoe"),
    read: (given) => given.toggle("fmoe", "noFmoe"),
    bench: (on) => ({ flags: { "-fmoe": bit(on) }, fields: { fused_moe: on } }),
  },
  rtr: {
    flags: { rtr: bare("-rtr --run-time-repack") },
    needs: ["--run-time-repack"],
    write: (on) => only(on, "-rtr"),
    read: (given) => ON.test(given.text("rtr") ?? "") || undefined,
    bench: (on) => ({ flags: { "-rtr": bit(on) }, fields: { repack: on } }),
  },
  amb: {
    flags: { amb: flag("-amb --attention-max-batch") },
    needs: ["--attention-max-batch"],
    usual: (server) => server.defaultAmb,
    ...valued<number>("-amb", "attn_max_batch"),
    read: (given) => given.whole("amb"),
  },
  repack: {
    flags: {
      repack: bare("--repack", "LLAMA_ARG_REPACK"),
      noRepack: bare("--no-repack -nr", "LLAMA_ARG_NO_REPACK"),
    },
    needs: ["--no-repack"],
    write: (on) => only(!on, "--no-repack"),
    read: (given) => given.toggle("repack", "noRepack"),
  },
  opOffload: {
    flags: { opOffload: bare("--op-offload"), noOpOffload: bare("--no-op-offload") },
    needs: ["--no-op-offload"],
    write: (on) => only(!on, "--no-op-offload"),
    read: (given) => given.toggle("opOffload", "noOpOffload"),
    bench: (on) => ({ flags: !on && { "-nopo": "1" }, fields: { no_op_offload: !on } }),
  },
  numa: {
    flags: { numa: flag("--numa", "LLAMA_ARG_NUMA") },
    needs: ["--numa"],
    write: (policy) => ["--numa", policy],
    read: (given) => given.text("numa")?.match(/^(distribute|isolate|numactl)$/)?.[0],
    bench: (policy) => ({ flags: { "--numa": policy } }),
  },
  cpuMask: {
    flags: { cpuMask: flag("-C --cpu-mask"), batchMask: flag("-Cb --cpu-mask-batch") },
    needs: ["--cpu-mask"],
    ...valued<string>("-C", "cpu_mask"),
    // With -tb, prompts would otherwise run on any CPU.
    write: (mask) => ["-C", mask, "-Cb", mask],
    read: (given) => given.text("cpuMask"),
  },
  backendSampling: {
    flags: { backendSampling: bare("--backend-sampling -bs", "LLAMA_ARG_BACKEND_SAMPLING") },
    needs: ["--backend-sampling"],
    write: (on) => only(on, "--backend-sampling"),
    read: (given) => ON.test(given.text("backendSampling") ?? "") || undefined,
  },
  slots: {
    flags: { slots: SLOTS },
    ...forRequests("slots", SLOTS),
    read: (given) => Math.max(0, given.whole("slots") ?? 0) || undefined,
  },
  unifiedCache: {
    flags: {
      unifiedCache: bare("-kvu --kv-unified", "LLAMA_ARG_KV_UNIFIED"),
      splitCache: bare("-no-kvu --no-kv-unified"),
    },
    forRequests: true,
    needs: ["--kv-unified"],
    write: (on, { flags }) => (on ? ["-kvu"] : only(flags.includes("-no-kvu"), "-no-kvu")),
    // With no -np, the server shares its cache whatever this says.
    read: (given) =>
      (given.whole("slots") ?? 0) > 0 ? given.toggle("unifiedCache", "splitCache") : undefined,
  },
  // A command's own -c is the run's context, and a new command has one anyway.
  totalCtx: {
    flags: { ctx: CONTEXT },
    ...forRequests("ctx", CONTEXT),
    read: () => undefined,
    stated: () => false,
  },
  slotSimilarity: { flags: { similarity: SIMILARITY }, ...forRequests("similarity", SIMILARITY) },
  cacheRam: { flags: { promptCache: CACHE_RAM }, ...forRequests("promptCache", CACHE_RAM) },
  cacheReuse: { flags: { cacheReuse: REUSE }, ...forRequests("cacheReuse", REUSE) },
  checkpoints: { flags: { checkpoints: CHECKPOINTS }, ...forRequests("checkpoints", CHECKPOINTS) },
  swaFull: {
    flags: { swaFull: bare("--swa-full", "LLAMA_ARG_SWA_FULL") },
    needs: ["--swa-full"],
    write: (on) => only(on, "--swa-full"),
    read: (given) => ON.test(given.text("swaFull") ?? "") || undefined,
  },
  drafting: {
    flags: DRAFT_FLAGS,
    needs: ["--model-draft"],
    write: (drafting: Drafting, server, { cpuOnly }) => draftWords(drafting, server, cpuOnly),
  },
} satisfies { [Name in SettingName]?: Spelling<NonNullable<Settings[Name]>> };
