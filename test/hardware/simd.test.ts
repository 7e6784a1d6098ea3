import { expect, test } from "vitest";
import { simdFromSystemInfo, unusedSimd } from "../../src/hardware/simd.ts";

const OLDER = "AVX = 1 | AVX_VNNI = 0 | AVX2 = 1 | AVX512 = 0 | FMA = 1 | SSE3 = 0 | SSSE3 = 1 | ";

test.for([
  [
    "load\r\nsystem_info: n_threads = 2 / 2 | CUDA : ARCHS = 900 | CPU : SSE3 = 1 | AVX2 = 1 | AVX512_VNNI = 1 | \r\n",
    ["sse3", "avx2", "avx512_vnni"],
  ],
  [
    "CPU : NEON = 1 | ARM_FMA = 1 | FP16_VA = 1 | MATMUL_INT8 = 1 | DOTPROD = 1 | SVE_CNT = 1 | ",
    ["neon", "fp16", "dotprod", "i8mm"],
  ],
  [`system_info: n_threads = 2 / 2 | ${OLDER}`, ["ssse3", "avx", "avx2", "fma"]],
  ["CPU : LLAMAFILE = 1 | OPENMP = 1 | ", []],
  ["CPU : ", []],
  ["CPU : AMD EPYC (24105 MiB)\nCPU model buffer size = 1 MiB", null],
  ["", null],
])("reads %j", ([text, names]) => {
  expect(simdFromSystemInfo(text)).toEqual(names);
});

test("calls a feature unused only if the engine could have reported it", () => {
  const cpu = ["avx", "avx2", "bmi2", "avx512"];
  expect(unusedSimd(cpu, "CPU : AVX = 1 | AVX2 = 1 | ")).toEqual(["bmi2", "avx512"]);
  expect(unusedSimd(cpu, OLDER)).toEqual(["avx512"]);
  expect(unusedSimd(cpu, "no such line")).toBeNull();
});
