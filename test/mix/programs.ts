import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";
import { need } from "../support/needs.ts";

export const ARM = "aarch64-linux-gnu-gcc";
export const DOT = `
__attribute__((noinline)) float dot(const float *a, const float *b, long n) {
  float sum = 0;
  for (long i = 0; i < n; i++)
    sum += a[i] * b[i];
  return sum;
}
`;
/** Takes the length, and how often to repeat. */
export const MAIN = `
#include <stdio.h>
#include <stdlib.h>
float dot(const float *, const float *, long);
float a[4096], b[4096];
volatile float sink;
int main(int argc, char **argv) {
  long n = atol(argv[1]), repeats = argc > 2 ? atol(argv[2]) : 1;
  while (repeats--) sink = dot(a, b, n), a[0] = sink;
  puts("done at 12.5 tokens/s");
  return argc > 3 ? atoi(argv[3]) : 0;
}
`;

export async function program(context, name) {
  return need(context, (await localTarget.which(name))[0], `needs ${name}`);
}

/** `sources` maps each file's name to its text. */
export async function compile(context, compiler, sources, flags, name = "program") {
  const cwd = tempFolder();
  for (const [file, text] of Object.entries(sources)) writeFileSync(join(cwd, file), text);
  const args = [...Object.keys(sources), ...flags.split(" ").filter(Boolean), "-o", name];
  execFileSync(await program(context, compiler), args, { cwd });
  return join(cwd, name);
}

/** This machine, without the programs whose names match. */
export function without(pattern) {
  return {
    ...localTarget,
    which: async (name) => (pattern.test(name) ? [] : localTarget.which(name)),
  };
}

export const onlyLlvm = without(/^(?!llvm).*objdump/);

export function counts({ classes, instructions }) {
  return Object.fromEntries(
    Object.entries(classes).map(([name, share]) => [name, Math.round(share * instructions)]),
  );
}

export const sum = (shares) => Object.values(shares).reduce((total, share) => total + share, 0);
