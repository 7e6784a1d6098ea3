import { describe, expect, test } from "vitest";
import { openCodeFile } from "../../src/features/mix/binary/code-file.ts";
import { findDisassembler } from "../../src/features/mix/binary/find-objdump.ts";
import { disassemble } from "../../src/features/mix/binary/objdump.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { ARM, compile, onlyLlvm, program } from "./programs.ts";

// A star marks floating-point or vector arithmetic.
const X86 = {
  integer: [
    "add rax, [rbx]",
    "lea rax, [rbx+8]",
    "lock xadd [rax], ecx",
    "popcnt eax, ebx",
    "cmovne eax, [rbx]",
    "mov eax, 1",
  ],
  load: [
    "movzx eax, byte ptr [rbx]",
    "pop rbx",
    "vmovups zmm0, [rax]",
    "vbroadcastss ymm0, [rax]",
    "mov rax, fs:0x28",
    "movss xmm0, [rax]",
    "tileloadd tmm0, [rax+rbx]",
    "fld dword ptr [rax]",
  ],
  store: [
    "push rbx",
    "mov dword ptr [rax], 1",
    "vmovups [rax]{k1}, zmm0",
    "rep stosq",
    "vextractf128 [rax], ymm0, 1",
  ],
  branch: ["jne .", "call rax", "notrack jmp rax", "ret"],
  other: ["nop", "xchg ax, ax", "endbr64", "prefetcht0 [rax]", "vzeroupper", "pause"],
  "scalar-float*": [
    "mulss xmm0, [rax]",
    "vfmadd231ss xmm0, xmm1, xmm2",
    "vaddsd xmm17, xmm1, xmm2",
    "cvttss2si eax, [rbx]",
    "cvtsi2ss xmm0, eax",
    "fmulp",
  ],
  "scalar-float": ["movss xmm0, xmm1"],
  sse: ["movaps xmm0, xmm1", "pxor xmm0, xmm0", "andps xmm0, [rax]", "pshufb xmm0, xmm1"],
  "sse*": ["mulps xmm0, xmm1", "pminsd xmm0, xmm1", "pxor xmm0, xmm1"],
  "avx-128*": ["vpaddd xmm0, xmm1, xmm2"],
  "avx-256*": ["vmulps ymm0, ymm1, [rax]", "vcvtph2ps ymm0, [rax]"],
  "avx2-128": ["vbroadcastss xmm0, xmm1"],
  "avx2-256*": ["vpmaddubsw ymm0, ymm1, ymm2", "vfmadd231ps ymm0, ymm1, [rax]"],
  "avx512-256*": ["vmulps ymm20, ymm1, ymm2"],
  "avx512-512*": ["vfmadd231ps zmm0, zmm1, [rax]{1to16}", "vdpbf16ps zmm0, zmm1, zmm2"],
  "avx512-mask": ["kmovw k1, eax"],
  "vnni-256*": ["{vex} vpdpbusd ymm0, ymm1, ymm2"],
  "vnni-512*": ["vpdpbusd zmm0, zmm1, zmm2"],
  "amx*": ["tdpbssd tmm0, tmm1, tmm2"],
  unknown: [".byte 0x06"],
};

const AARCH64 = {
  integer: ["add x0, x1, x2", "adrp x0, .", "ldadd w0, w1, [x2]", "cas w0, w1, [x2]"],
  load: [
    "ldr s0, [x0]",
    "ldp q0, q1, [x0]",
    "ld1r {v0.4s}, [x0]",
    "ldaxr w0, [x1]",
    "ld1w {z0.s}, p0/z, [x0]",
    "ldrsw x0, [x1]",
  ],
  store: ["str q0, [x0]", "stlr w0, [x1]", "st1w {z0.s}, p0, [x0]", "stp x29, x30, [sp, -16]!"],
  branch: ["b.ne .", "cbz x0, .", "blr x0", "ret"],
  other: ["nop", "dmb ish", "prfm pldl1keep, [x0]", "prfw pldl1keep, p0, [x0]", "smstart"],
  "scalar-float*": [
    "fmadd s0, s1, s2, s3",
    "fmla s0, s1, v2.s[1]",
    "fabd s0, s1, s2",
    "scvtf s0, s0",
    "fcvt s0, h0",
  ],
  "scalar-float": ["fmov s0, s1", "fmov w0, s0", "fmov s0, 1.0"],
  neon: [
    "movi v0.2d, 0",
    "mov v0.16b, v1.16b",
    "dup v0.4s, w0",
    "mov s0, v1.s[1]",
    "zip1 v0.4s, v1.4s, v2.4s",
  ],
  "neon*": [
    "fmla v0.4s, v1.4s, v2.4s",
    "fmul v0.4s, v1.4s, v2.4s",
    "faddp s0, v0.2s",
    "orr v0.16b, v1.16b, v2.16b",
  ],
  "dotprod*": ["sdot v0.4s, v1.16b, v2.16b", "udot v0.4s, v1.16b, v2.4b[1]"],
  "i8mm*": ["smmla v0.4s, v1.16b, v2.16b", "usdot v0.4s, v1.16b, v2.16b"],
  sve: ["whilelo p0.s, x0, x1", "incw x0", "ptrue p0.b", "mov z0.d, z1.d", "movprfx z0, z1"],
  "sve*": ["fmla z0.s, p0/m, z1.s, z2.s", "sdot z0.s, z1.b, z2.b", "faddv s0, p0, z0.s"],
  sme: ["zero {za}"],
  // The second is SME2's fmla of four vectors, which neither objdump here knows.
  "sme*": ["fmopa za0.s, p0/m, p1/m, z0.s, z1.s", ".inst 0xc1a11800"],
  unknown: [".inst 0x02000000"],
};

describe.for([
  ["GNU's objdump", localTarget],
  ["LLVM's", onlyLlvm],
])("through %s", ([, target]) => {
  test.for([
    ["x86-64", "gcc", ".intel_syntax noprefix", X86],
    ["AArch64", ARM, ".arch armv8.6-a+sve2+sme", AARCH64],
  ])(
    "each %s instruction has the documented class",
    async ([, compiler, heading, table], context) => {
      await program(context, "llvm-objdump");
      const expected = Object.entries(table).flatMap(([name, lines]) =>
        lines.map((line) => [line, name]),
      );
      const text = [heading, ...expected.map(([line]) => line), ""].join("\n");
      const file = await openCodeFile(
        target,
        await compile(context, compiler, { "a.s": text }, "-c"),
      );
      const found = [];
      await disassemble({
        file,
        tool: await findDisassembler(target, file),
        onInstruction: ({ kind }) =>
          found.push([expected[found.length]?.[0], kind.class + (kind.arithmetic ? "*" : "")]),
      });
      expect(found).toEqual(expected);
    },
  );
});
