/** What the instructions of the hot code say about how it was compiled. */
import { sum } from "simple-statistics";
import type { Hardware } from "../../../hardware/hardware.ts";
import {
  entriesOf,
  extensionOf,
  type FunctionMix,
  isVector,
  type Loop,
  type Mix,
  type Shares,
} from "../../mix/index.ts";
import { bareName, type Role, roleOf } from "../../profile/index.ts";
import type { TimeShare } from "./rule.ts";

const KERNEL_ROLES: readonly (Role | null)[] = ["matmul", "dequantise", "quantise", "attention"];
/** No flag of the user's build changes these. */
const SYSTEM_LIBRARY = /^(lib(c|m|stdc\+\+|gomp|gcc_s)[.-]|ld-|node$)/;
/** Of a function's instructions. A vectorised one has far more, and a scalar one a stray few. */
const LEAST_WIDE = 0.03;
const LEAST_ARITHMETIC = 0.08;
// mov eax,DWORD PTR [rbp-0x14]    mov rax,QWORD PTR [rsp+0x8]    ldr w0, [sp, #44]
const FRAME_SLOT = /\[(rbp ?-|rsp ?\+) ?(0x)?[\da-f]+\]|\[(sp|x29)[,\]]/;
const VECTOR_REGISTER = /\b([xyz]mm|[qz])\d/;
// add DWORD PTR [rbp-0x8],0x1
const COUNTER_IN_FRAME = /^(add|sub|inc)\s+\w+ ptr \[rbp ?-/i;
/** The loops of llama.cpp and ik_llama.cpp stay under 0.1, and GCC's at -O0 start at 0.2. */
const UNOPTIMISED_SLOTS = { withCounter: 0.15, alone: 0.3 } as const;

/** The SIMD that every build should use on this CPU, or `null` if that is unknown. */
export function baseSimd({ cpu }: Hardware): string | null {
  return ["avx2", "neon", "ssse3"].find((name) => cpu.simd?.includes(name)) ?? null;
}

/** Compilers vectorise plain C with SSE2, so on a CPU with AVX2 that alone is still narrow. */
export function isWide({ classes }: Shares, simd: string): boolean {
  const wide = entriesOf(classes).filter(
    ([name]) => isVector(name) && (simd !== "avx2" || extensionOf(name) !== "sse"),
  );
  return sum(wide.map(([, share]) => share)) >= LEAST_WIDE;
}

/** Functions that do a model's kind of arithmetic without that SIMD. Integer code is not among them. */
export function narrowFunctions({ functions }: Mix, simd: string): FunctionMix[] {
  return functions.filter((one) => {
    if (SYSTEM_LIBRARY.test(one.library) || isWide(one, simd)) return false;
    const floating = (one.classes["scalar-float"] ?? 0) + (one.classes.sse ?? 0);
    const computes = one.vectorShare !== null && floating >= LEAST_ARITHMETIC;
    return computes || KERNEL_ROLES.includes(roleOf([one]));
  });
}

/** The share of a loop's instructions that move a plain variable to or from the stack. */
export function stackTraffic({ lines }: Loop): number {
  const slots = lines.filter(({ text }) => FRAME_SLOT.test(text) && !VECTOR_REGISTER.test(text));
  return slots.length / (lines.length || 1);
}

export function unoptimisedLoops({ loops }: Mix): Loop[] {
  return loops.filter((loop) => {
    const counts = loop.lines.some(({ text }) => COUNTER_IN_FRAME.test(text));
    const least = UNOPTIMISED_SLOTS[counts ? "withCounter" : "alone"];
    return !SYSTEM_LIBRARY.test(loop.library) && stackTraffic(loop) >= least;
  });
}

export function totalShare(parts: readonly { share: number }[]): number {
  return sum(parts.map(({ share }) => share));
}

/** The sampled shares leave out waiting and loading. This gives one as a share of all the time. */
export function timeShare(parts: readonly { share: number }[], { coverage }: Mix): TimeShare {
  const { covered = 1, waiting = 0, loading = 0, unasked = 0 } = coverage ?? {};
  const asked = 1 - unasked || 1;
  const own = covered * totalShare(parts);
  return { own: own / asked, waiting: waiting / asked, loading: loading / asked };
}

/** Short enough for a sentence. */
export function shortName(name: string): string {
  const bare = bareName(name) || name;
  return bare.length > 60 ? `${bare.slice(0, 59)}…` : bare;
}
