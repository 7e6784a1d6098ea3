/** From `main` in mlx_lm/server.py. */
import * as v from "valibot";
import { positive } from "../../system/schema.ts";
import { countFlag, type FlagTable, flagValue } from "../python/flags.ts";
import type { PythonProgram } from "../python/program.ts";

export const MLX: PythonProgram = {
  title: "mlx-lm",
  program: "mlx_lm.server",
  packageName: "mlx-lm",
  leastVersion: "0.32",
};

export const USUAL = {
  step: 2048,
  slots: 32,
  promptsAtOnce: 8,
  caches: 10,
  draftLength: 3,
} as const;

export const MLX_FLAGS: FlagTable = {
  ubatch: countFlag("--prefill-step-size", "ubatch", "batch"),
  slots: countFlag("--decode-concurrency", "slots"),
  ctk: {
    spelling: /^--(kv-bits|quantized-kv-start)$/,
    read(command) {
      const bits = flagValue(command, /^--kv-bits$/);
      if (bits === undefined) return {};
      const type = ({ 8: "q8_0", 4: "q4_0" } as const)[Number(bits)];
      return type ? { ctk: type, ctv: type } : null;
    },
    // Unless told, it leaves the first 5000 tokens as they are.
    write: ({ ctk }) =>
      ctk === "f16" ? [] : ["--kv-bits", ctk === "q8_0" ? "8" : "4", "--quantized-kv-start", "0"],
  },
  drafting: {
    spelling: /^--(draft-model|num-draft-tokens)$/,
    read(command) {
      const file = flagValue(command, /^--draft-model$/);
      const length = Number(flagValue(command, /^--num-draft-tokens$/) ?? USUAL.draftLength);
      if (!v.is(positive, length)) return null;
      return { drafting: file ? [{ kind: "draft-simple", file, length }] : [] };
    },
    write: ({ drafting }) =>
      (drafting ?? []).flatMap(({ file = "", length = USUAL.draftLength }) => [
        "--draft-model",
        file,
        "--num-draft-tokens",
        String(length),
      ]),
  },
};
