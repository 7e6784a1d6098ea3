/** llama-perplexity as a scorer. It exits 0 after most failures, so only a whole result counts. */
import { basename, dirname, join } from "node:path";
import type { Target } from "../../system/target/target.ts";
import { type Failed, failure } from "../engine.ts";
import { EngineProcess, engineEnv } from "../engine-process.ts";
import { type Scorer, type Scores, type ScoringPass, tooLittleText } from "../scoring.ts";
import type { Settings } from "../settings.ts";
import { rpcArgs, serverArgs, spellings } from "./arguments.ts";
import type { Build } from "./build.ts";
import { isSingleProgram } from "./programs.ts";
import { withScratch, writeOn } from "../../system/target/scratch.ts";

const HELP_TIMEOUT_MS = 30_000;
/** `_logits_`, then the context, the vocabulary and the chunks in 32 bits each. */
const HEADER_BYTES = 20;
/** Before late May 2026 it crashes on more logits than this in one chunk. */
const MOST_LOGITS = 2 ** 31 - 1;

//      512  9.8123  2.283637  0.114231
const RECORDED_ROW = /^ *\d+ +\d+\.\d{4} +\S+ +\S+$/;
//    2      10.5 ±  1.1     0.01 ±  0.01     0.00390 ±  0.00021     1.9 ±  0.1 %    96.4 ±  0.8 %
const COMPARED_ROW = /^ *\d+(?: +\S+ ± +\S+){2} +(\S+) ±/;
const RECORDING: Output = { row: RECORDED_ROW, end: RECORDED_ROW };
const COMPARING: Output = { row: COMPARED_ROW, end: /^Same top p:.*%$/ };
/**
 * v0.4.0 exits without waiting for the thread that prints, so a busy machine can lose its last lines.
 * That is likeliest with a model so small that more attempts cost little.
 */
const ATTEMPTS = { least: 3, most: 12, withinMs: 30_000 } as const;
const TOO_SHORT = /tokenizes to only (\d+) tokens/;
/** The causes that it logs and then ignores. */
const QUIET_FAILURE =
  /inconsistent vocabulary.*|failed (to open|reading|to decode).*|does not look like.*|has been computed with.*/;

/** The line that ends each chunk, and one without which there is no result. */
type Output = Record<"row" | "end", RegExp>;
type Printed = string[] | Failed;

/** `null` if the build has neither llama-perplexity nor a `llama` that offers it. */
export async function perplexityScorer(
  target: Target,
  build: Build,
  signal?: AbortSignal,
): Promise<Scorer | null> {
  const program = await findProgram(target, build.facts.id, signal);
  if (!program) return null;
  const run = async (pass: ScoringPass, args: string[], output: Output): Promise<Printed> => {
    const argv = [...program, ...modelArgs(pass, build), ...args];
    const endMs = performance.now() + ATTEMPTS.withinMs;
    for (let attempt = 0; attempt < ATTEMPTS.most; attempt++) {
      if (attempt >= ATTEMPTS.least && performance.now() > endMs) break;
      const lines = await linesOf(target, argv, pass, output.row);
      if ("failure" in lines || lines.some((line) => output.end.test(line))) return lines;
    }
    return failure("crash", "llama-perplexity gave no result.");
  };
  return {
    instrument: "llama-perplexity",
    lowerBound: false,
    home: target,
    needs: (vocabulary, depth) => ({
      diskBytes: HEADER_BYTES + chunkBytes(vocabulary, depth),
      ramBytes: depth * vocabulary > MOST_LOGITS ? Infinity : 4 * depth * vocabulary,
    }),

    record: (pass) =>
      withScratch(target, async (folder) => {
        const sent = join(folder, "text.txt");
        await writeOn(target, sent, pass.text);
        const args = ["-f", sent, "--chunks", String(pass.chunks), "--ppl-output-type", "1"];
        const lines = await run(pass, args, RECORDING);
        return "failure" in lines ? lines : null;
      }),

    async isWhole(path) {
      const [file] = await target.stat([path]);
      if (!file || file.sizeBytes <= HEADER_BYTES) return false;
      const header = await target.read(path, 0, HEADER_BYTES);
      const each = chunkBytes(header.readInt32LE(12), header.readInt32LE(8));
      return file.sizeBytes === HEADER_BYTES + header.readInt32LE(16) * each;
    },

    async compare(pass) {
      // Without this flag it would overwrite the reference's data.
      const lines = await run(pass, ["--kl-divergence"], COMPARING);
      return "failure" in lines ? lines : readScores(lines, pass.launch.ctx);
    },
  };
}

/** In nats. Far above the loss of a model that guesses at random. */
const MOST_KLD = 1e9;

/** From what it prints with `--kl-divergence`. */
export function readScores(lines: readonly string[], depth: number): Scores | Failed {
  const text = lines.join("\n");
  const figure = (pattern: RegExp): number => Number(pattern.exec(text)?.[1]);
  const running = lines.flatMap((line) => COMPARED_ROW.exec(line)?.[1] ?? []).map(Number);
  const figures = {
    mean: figure(/^Mean +KLD: +(\S+)/m),
    percentile99: figure(/^99\.0% +KLD: +(\S+)/m),
    agreement: figure(/^Same top p: +(\S+)/m) / 100,
  };
  const isShare = figures.agreement >= 0 && figures.agreement <= 1;
  const isLoss = (kld: number): boolean => Math.abs(kld) < MOST_KLD;
  if (running.length < 2 || !isShare || ![...running, ...Object.values(figures)].every(isLoss)) {
    const cause = /\bnan\b|\binf\b/.test(text) ? "figures that are not numbers" : "no result";
    return failure("crash", `llama-perplexity printed ${cause}.`);
  }
  return {
    // The reference's probabilities are rounded, so equal models may give a little under 0.
    mean: Math.max(0, figures.mean),
    chunkMeans: running.map((mean, at) => (at + 1) * mean - at * (running[at - 1] ?? 0)),
    percentile99: Math.max(0, figures.percentile99),
    agreement: figures.agreement,
    tokens: running.length * scoredTokens(depth),
    depth,
  };
}

function scoredTokens(depth: number): number {
  return depth - 1 - Math.floor(depth / 2);
}

/** Its tokens, and for each scored one a scale, an offset and 16 bits for each of the vocabulary's. */
function chunkBytes(vocabulary: number, depth: number): number {
  return 4 * depth + 2 * scoredTokens(depth) * (2 * Math.ceil(vocabulary / 2) + 4);
}

async function findProgram(
  target: Target,
  id: string,
  signal?: AbortSignal,
): Promise<string[] | null> {
  // A link on PATH may sit beside another build's programs.
  const real = (await target.stat([id]))[0]?.realPath ?? id;
  const named = (name: string): string =>
    join(dirname(real), basename(real).replace(/llama(-bench|-server)?/, name));
  const options = [named("llama-perplexity"), named("llama")].filter((path) => path !== real);
  const paths = isSingleProgram(real) ? [real] : options;
  const files = await target.stat(paths);
  for (const path of paths.filter((_, index) => files[index]?.executable)) {
    const argv = isSingleProgram(path) ? [path, "perplexity"] : [path];
    const ask = { argv: [...argv, "--help"], env: engineEnv(target) };
    const [help] = await target.run([ask], { timeoutMs: HELP_TIMEOUT_MS, signal });
    if (help?.stdout.includes("--kl-divergence")) return argv;
  }
  return null;
}

/** It takes llama-server's flags, but for those that concern requests. */
function modelArgs({ model, launch, path }: ScoringPass, { server, facts, rpc }: Build): string[] {
  // With a batch longer than a chunk, it would hold several chunks at once.
  const batch = Math.min(launch.settings.ubatch, launch.ctx);
  const unset = [...spellings].flatMap(([name, one]) => (one.forRequests ? [[name, null]] : []));
  const settings: Settings = {
    ...launch.settings,
    ...Object.fromEntries(unset),
    batch,
    ubatch: batch,
  };
  return [
    ...rpcArgs(rpc),
    ...serverArgs(model.summary.path, { ...launch, settings }, server, facts.devices?.length !== 0),
    ...(launch.automatic ? ["-b", String(batch)] : []),
    "--kl-divergence-base",
    path,
  ];
}

/** Its stdout, once it has ended well. Each line that matches `row` ends a chunk. */
async function linesOf(
  target: Target,
  argv: string[],
  { launch, limits, chunks, chunkTimeoutMs, onChunk }: ScoringPass,
  row: RegExp,
): Promise<Printed> {
  const lines: string[] = [];
  let [done, short, cause] = [0, "", ""];
  const onLog = (line: string): void => {
    short ||= TOO_SHORT.exec(line)?.[1] ?? "";
    cause ||= QUIET_FAILURE.exec(line)?.[0] ?? "";
  };
  const onOutput = (line: string): undefined => {
    lines.push(line);
    if (row.test(line)) onChunk(++done);
  };
  onChunk(0);
  const process = new EngineProcess<never>(target, { argv }, onOutput, onLog);
  const timeoutMs = limits.loadTimeoutMs + chunks * chunkTimeoutMs;
  const ended = await process.within(timeoutMs, limits.signal, async () => {
    await process.receive().catch(() => {});
    if (process.exit?.code !== 0) throw new Error("llama-perplexity failed.");
  });
  if (short) throw tooLittleText(Number(short), 2 * launch.ctx);
  if ("failure" in ended) return ended;
  return cause ? failure("crash", `llama-perplexity gave no result: ${cause}.`) : lines;
}
