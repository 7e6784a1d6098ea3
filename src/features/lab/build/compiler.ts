/** Finds a C compiler, and fits its flags to a CPU. */
import { split } from "shlex";
import { InputError, WorkError } from "../../../system/errors.ts";
import type { Target } from "../../../system/target/target.ts";
import type { Arch } from "../sources/recipe.ts";
import type { Cpu } from "../../../hardware/hardware.ts";
import { simdFromFeatures, simdFromX86Flags } from "../../../hardware/simd.ts";

const NATIVE: readonly string[] = ["cc", "gcc", "clang"];
const CROSS: Readonly<Record<Arch, { programs: string[]; packages: string }>> = {
  arm64: {
    programs: ["aarch64-linux-gnu-gcc", "aarch64-none-linux-gnu-gcc"],
    packages: "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
  },
  x64: {
    programs: ["x86_64-linux-gnu-gcc"],
    packages: "gcc-x86-64-linux-gnu libc6-dev-amd64-cross",
  },
};
const PROBE_MS = 20_000;
const NATIVE_FLAG = /^-m(arch|cpu)=native$/;
/** The compilers' name for each feature. */
const SPELLINGS: Readonly<Record<Arch, Readonly<Record<string, string>>>> = {
  x64: {
    ssse3: "ssse3",
    avx: "avx",
    avx2: "avx2",
    fma: "fma",
    f16c: "f16c",
    bmi2: "bmi2",
    avx512: "avx512f",
    avx512_vnni: "avx512vnni",
  },
  arm64: { fp16: "fp16", dotprod: "dotprod", i8mm: "i8mm", sve: "sve" },
};

export interface Compiler {
  argv: string[];
  /** The first line of its `--version`. */
  version: string;
}

/** The one in `CC`, or `CROSS_CC` for Linux on the architecture `cross`, or else a usual one. */
export async function findCompiler(
  target: Target,
  cross: Arch | null,
  signal: AbortSignal | undefined,
): Promise<Compiler> {
  const variable = cross ? "CROSS_CC" : "CC";
  const named = target.env[variable]?.trim();
  const choices = named
    ? [wordsOf(named)]
    : (cross ? CROSS[cross].programs : NATIVE).map((name) => [name]);
  for (const [program = "", ...flags] of choices) {
    // The compiler runs in the lab's folder, where a relative path would be lost.
    const argv = [program.includes("/") ? target.resolve(program) : program, ...flags];
    const probe = { argv: [...argv, "--version"], env: { LC_ALL: "C" } };
    const [outcome] = await target.run([probe], { timeoutMs: PROBE_MS, signal });
    if (outcome?.code === 0) return { argv, version: outcome.stdout.split("\n")[0]?.trim() ?? "" };
  }
  if (named) {
    const message = `${variable} is "${named}", which does not run as a C compiler.`;
    throw new InputError("no-compiler", message, "Set it to gcc or clang, or unset it.");
  }
  const message = `No C compiler${cross ? ` for ${cross} Linux` : ""} was found: looked for ${choices.join(", ")} on PATH.`;
  const fix = `${installHint(target, cross)}, or name one in ${variable}.`;
  throw new WorkError("no-compiler", message, fix);
}

function wordsOf(line: string): string[] {
  try {
    return split(line);
  } catch {
    // An open quote: the line may be one path with an apostrophe in it.
    return [line];
  }
}

function installHint({ platform }: Target, cross: Arch | null): string {
  if (cross) return `Install one (\`apt install ${CROSS[cross].packages}\`)`;
  const command = platform === "darwin" ? "xcode-select --install" : "apt install build-essential";
  return `Install one (\`${command}\`)`;
}

/** A feature that we cannot see counts as present, since the binary checks again. */
export function lackingFeatures({ simd }: Cpu, needs: readonly string[]): string[] {
  return needs.filter((need) => {
    const [name] = [...simdFromX86Flags([need]), ...simdFromFeatures([need])];
    return name !== undefined && simd !== null && !simd.includes(name);
  });
}

/** Spells `native` out, for a compiler that runs on another CPU than this one. */
export function withoutNative(flags: readonly string[], arch: Arch, { simd }: Cpu): string[] {
  const features = (simd ?? []).flatMap((name) => SPELLINGS[arch][name] ?? []);
  const own =
    arch === "x64"
      ? features.map((name) => `-m${name}`)
      : [[`-march=armv8${features.length > 0 ? ".2" : ""}-a`, ...features].join("+")];
  return flags.flatMap((flag) => (NATIVE_FLAG.test(flag) ? own : flag));
}
