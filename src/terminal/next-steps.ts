/** Which commands follow each result. Each works as printed, from where the user stands. */
import type { Hardware } from "../hardware/hardware.ts";
import type { Absent } from "../report/document/document.ts";
import type { Step } from "../report/next.ts";
import type { CommonFlags } from "./flags/flags.ts";
import { type Io, isTerminal, type Output, shellFor, styleFor } from "./io.ts";
import { flagWords } from "../system/wording.ts";

export type NextSteps = readonly (Step | Absent)[];

export async function printAnswer(
  io: Io,
  answer: string,
  next: NextSteps,
  output: Output = io.stdout,
): Promise<void> {
  const { nextLines } = await import("../report/next.ts");
  const steps = next.filter((step) => step !== false && step !== null && step !== undefined);
  const lines = nextLines(
    steps.map((one) => fromClone(one, io)),
    styleFor(output, io),
    shellFor(io),
  );
  output.write(answer + (lines.length > 0 ? `\n${lines.join("\n")}\n` : ""));
}

/** `npm start` runs in a clone, and puts no llamatach on PATH. */
function fromClone([purpose, argv]: Step, { env }: Io): Step {
  const started = env.npm_lifecycle_event === "start" && env.npm_package_name === "llamatach";
  const ours = started && argv[0] === "llamatach";
  return [purpose, ours ? ["node", "dist/cli/bin.js", ...argv.slice(1)] : argv];
}

/** After a document, which may be piped or redirected, and must stay as it is. */
export async function suggest(io: Io, next: NextSteps): Promise<void> {
  if (isTerminal(io.stdout, io)) await printAnswer(io, "", next, io.stderr);
}

export function step(purpose: string, ...words: (string | readonly string[])[]): Step {
  return [purpose, ["llamatach", ...words.flat()]];
}

/** What keeps the next command on this one's engines and machine. */
export function sameEngines({ engine = [], target, copyModel }: CommonFlags): string[] {
  return [
    ...engine.flatMap((one) => ["--engine", one]),
    ...flagWords({ "--target": target, "--copy-model": copyModel }),
  ];
}

export function sameMachine({ system: { target } }: Hardware): string[] {
  return target ? ["--target", target] : [];
}

/** After a run on this machine that had only the embedded engine, unless that was `named`. */
export function installStep(
  { engines, hardware }: { engines: readonly { kind: string }[]; hardware: Hardware },
  named: readonly string[] = [],
): Step[] {
  const isAlone = engines.length > 0 && engines.every(({ kind }) => kind === "embedded");
  const pays = isAlone && named.length === 0 && !hardware.system.target;
  return pays ? [step("Get llama-server", "engine", "install")] : [];
}

export function page({ id, kind }: { id: string; kind: string }): Step {
  return step("As a page", "report", id, "-o", `${kind}.html`);
}
