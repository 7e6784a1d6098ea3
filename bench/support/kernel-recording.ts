// The processes that bench/microbench-gate.ts resamples. To record your own, give this script the
// ids of runs of `microbench --save-baseline` on one library, or on two copies of it, and last that
// of a run of `microbench vec_dot --runs 20` on a slower library.
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { findNamed } from "../../src/runs/gate/options.ts";
import { KINDS } from "../../src/features/runs/kind.ts";

/** Nanoseconds by the name of each benchmark, and bytes a second for the machine's reference. */
export type Process = Map<string, number>;

export const REFERENCE: readonly string[] = ["compute", "memory"];
const PATH = fileURLToPath(new URL("../replays/microbench.csv", import.meta.url));
const PLAIN = "plain";

/** A round holds the processes that took turns. `plain` are the slower library's. */
export function readRecording(): { names: string[]; rounds: Process[][]; plain: Process[] } {
  const [heading = [], ...lines] = readFileSync(PATH, "utf8")
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(","));
  const rounds = new Map<string, Process[]>();
  for (const [round = "", ...cells] of lines) {
    const known = cells.flatMap((cell, at) =>
      cell ? [[heading[at + 1] ?? "", Number(cell)] as const] : [],
    );
    rounds.set(round, [...(rounds.get(round) ?? []), new Map(known)]);
  }
  const plain = rounds.get(PLAIN) ?? [];
  rounds.delete(PLAIN);
  return { names: heading.slice(1 + REFERENCE.length), rounds: [...rounds.values()], plain };
}

async function writeRecording(ids: string[]): Promise<void> {
  const runs = await Promise.all(ids.map((id) => findNamed(id, KINDS)));
  const names = [...REFERENCE, ...(runs[0]?.subjects[0]?.figures.map(({ name }) => name) ?? [])];
  const lines = runs.flatMap(({ subjects, reference }, chunk) => {
    const count = Math.min(...(subjects[0]?.figures.map(({ samples }) => samples.length) ?? []));
    return Array.from({ length: count }, (_, round) =>
      subjects.map(({ figures }) => {
        const cells = names.map((name) => {
          const value = [...reference, ...figures].find((one) => one.name === name)?.samples[round];
          return value?.toExponential(2).replace("+", "") ?? "";
        });
        return [chunk === runs.length - 1 ? PLAIN : `${chunk}.${round}`, ...cells].join();
      }),
    ).flat();
  });
  writeFileSync(PATH, `${[["round", ...names].join(), ...lines].join("\n")}\n`);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await writeRecording(process.argv.slice(2));
