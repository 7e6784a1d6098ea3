/** Commands, and the files that people keep them in. */
import * as v from "valibot";
import { parseCommand, withFlag, wordsOf } from "../../src/engines/command/command.ts";
import { containerOf, mountsOf } from "../../src/engines/command/container.ts";
import { readGiven } from "../../src/engines/command/given.ts";
import { readHelpEntries } from "../../src/engines/llama/help.ts";
import { MLX_FLAGS } from "../../src/engines/mlx/flags.ts";
import { type FlagTable, readFlags, writeFlags } from "../../src/engines/python/flags.ts";
import { pinsSchema } from "../../src/engines/schema.ts";
import { SERVER_DEFAULTS } from "../../src/engines/settings.ts";
import { VLLM_FLAGS } from "../../src/engines/vllm/flags.ts";
import { editCommand } from "../../src/features/tune/sources/edit.ts";
import { readConfig } from "../../src/features/tune/sources/open.ts";
import { readPasted } from "../../src/features/tune/sources/pasted.ts";
import { editPreset, presetFlags, readPreset } from "../../src/features/tune/sources/preset.ts";
import { chosen } from "../../src/features/tune/sources/servers.ts";
import { settled } from "../../src/features/tune/sources/settle.ts";
import type { Surroundings } from "../../src/features/tune/sources/source.ts";
import type { Files } from "../../src/features/tune/sources/unit.ts";
import { hideSecretValues } from "../../src/system/secrets.ts";
import { MODEL } from "./models.ts";
import { type Parser, type Parsers, seedsOf } from "./parser.ts";

const AROUND: Surroundings = {
  env: { KEY: "k" },
  home: "/h",
  folder: "/",
  cpus: 2,
  windows: false,
  path: null,
};
const NO_FILES: Files = { read: () => Promise.resolve(null), list: () => Promise.resolve(null) };
const HELP = readHelpEntries(
  "-t, --threads N\n-m, --model F\n--mmap, --no-mmap\n-c, --ctx-size N\n",
);

function config(path: string, ...seeds: string[]): Parser {
  return {
    form: "text",
    seeds: seeds.map((seed) => Buffer.from(seed)),
    async read(input) {
      const source = await readConfig(String(input), { ...AROUND, path }, NO_FILES);
      const winner = withFlag(parseCommand(settled(source).argv), ["threads"], ["-t", "2"]);
      return [editCommand(String(input), source, wordsOf(winner))];
    },
  };
}

/** What is read must be fit to store, or its run could not be opened again. */
function pythonFlags(table: FlagTable, ...seeds: string[]): Parser {
  return {
    form: "text",
    seeds: seedsOf(...seeds),
    read(input) {
      // A last flag that lacks its value would take the new one for that.
      const command = parseCommand(`${String(input)} --port 1`.split(" "));
      const from = { ...SERVER_DEFAULTS, ...v.parse(pinsSchema, readFlags(table, command).given) };
      const edited = wordsOf(writeFlags(table, command, from, { ...from, slots: 3 }));
      const { given } = readFlags(table, parseCommand(edited));
      if (given.slots !== 3) throw new Error(`Misread: 3 slots came back as ${given.slots}`);
      return given;
    },
  };
}

export const COMMANDS: Parsers = {
  "llama-flags": {
    form: "text",
    seeds: seedsOf(
      "llama-server -ncmoe 1 -ot exps=CUDA0 -np 2 --cache-ram 512 --cache-reuse 8 -sps 0.5 -C ff",
      "llama-server -t 2 -tb 4 -b 512 -ub 64 -ngl 1 -ts 3,1 -ctxcp 4 --api-key k",
      "llama-server --spec-type ngram-mod,draft-simple -md a.gguf --draft-max 8 --draft-p-min 0.5",
      "llama-server --spec-type ngram-simple:n_max=8,ngram_size_n=4 --spec-type mtp:p_min=0.5",
      "podman run -dp 80:80 --mount src=/m,dst=/m -v ./a:/a:ro img --server -np 2",
    ),
    read(input) {
      const argv = String(input).split(" ");
      const container = containerOf(argv);
      v.parse(pinsSchema, readGiven(parseCommand(argv), {}, MODEL, 2).settings);
      return [container && mountsOf(container), hideSecretValues(argv)];
    },
  },
  "vllm-flags": pythonFlags(
    VLLM_FLAGS,
    "vllm serve a --max-num-batched-tokens 8k --max-num-seqs=16 --kv-cache-dtype fp8_e4m3",
    'vllm serve a -sc {"method":"ngram","num_speculative_tokens":4,"prompt_lookup_max":3}',
  ),
  "mlx-flags": pythonFlags(
    MLX_FLAGS,
    "mlx_lm.server --model a --prefill-step-size 512 --decode-concurrency 8 --kv-bits 8",
    "mlx_lm.server --draft-model b --num-draft-tokens 4",
  ),
  command: {
    form: "text",
    seeds: [
      '$ A=b llama-server -m ~/a.gguf \\\n -t 1 --api-key "$KEY" -ot a.(1|2)=CPU # why',
      "docker run --rm -p 80:80 -v /m:/m -e A=b img:server -m /m/a.gguf -c 1024",
      '.\\llama-server.exe ^\n -m "C:\\a b.gguf" -c %KEY%',
    ].map((seed) => Buffer.from(seed)),
    async read(input) {
      const sources = await readPasted(String(input), AROUND, NO_FILES);
      return parseCommand(settled(chosen(sources, undefined, "It")).argv);
    },
  },
  script: config(
    "a.sh",
    '#!/bin/bash\ncd "$(dirname "$0")"\nT=1\nA=(-m a.gguf -t "$T")\nif [ -f x ]; then echo; fi\nexec llama-server "${A[@]}" -c ${C:-512} "$@"\n',
    'set -- -c 512\nrun() {\n  local M=$1; shift\n  llama-server -m "$M" "$@" $EXTRA\n}\nrun a.gguf -t 1 "$@"\n',
  ),
  "windows-script": config(
    "a.bat",
    '@echo off\r\nset "M=C:\\a.gguf"\r\nllama-server.exe ^\r\n -m "%M%" -t 1\r\n',
    'if "%C%"=="" set "C=512"\ncd /d C:\\l\nstart "a" llama-server.exe -m a.gguf -c !C!\n',
    'param([int]$C = 512)\n$env:A = "b" # why\n& .\\llama-server.exe `\n -m a.gguf -c $C\n',
  ),
  unit: config(
    "a.service",
    '[Service]\nEnvironment="M=a.gguf" B=c\nExecStart=/bin/llama-server \\\n -m ${M} -t 1 -a %h\n',
    "[Service]\nExecStart=/bin/sh -c 'llama-server -m a.gguf -t 1'\n",
  ),
  "llama-swap": config(
    "a.yaml",
    "macros:\n  s: llama-server --port ${PORT}\nmodels:\n  a:\n    env: [A=b]\n    cmd: |\n      ${s} -t 1\n      # why\n      -m '${MODEL_ID}.gguf'\n",
  ),
  preset: {
    form: "text",
    seeds: [
      Buffer.from(
        "version = 1\n[*]\nc = 512\n[a] ; mine\nmodel = a.gguf\nt = 1 # why\nno-mmap = true\n",
      ),
    ],
    read(input) {
      const preset = readPreset(String(input), undefined, "It");
      const changes = [{ from: [], to: ["-t", "2"] }];
      return [presetFlags(preset, HELP), editPreset(String(input), preset, changes, HELP)];
    },
  },
};
