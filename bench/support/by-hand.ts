/** llama-bench as a user runs it. None of llamatach's engine code is used, so it can judge that. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Speeds } from "../../src/measure/driver.ts";
import type { Settings } from "../../src/engines/settings.ts";

interface Row {
  n_prompt: number;
  avg_ts: number;
}

/** pp512 and tg128, as the means that llama-bench prints. */
export async function byHand(
  program: string,
  model: string,
  args: readonly string[],
): Promise<Speeds> {
  const { stdout } = await promisify(execFile)(program, ["-m", model, ...args, "-o", "json"]);
  const rows = JSON.parse(stdout) as Row[];
  const speed = (prompt: boolean): number =>
    rows.find((row) => row.n_prompt > 0 === prompt)?.avg_ts ?? NaN;
  return { pp: speed(true), tg: speed(false) };
}

/** Times a tuner's winner. llama-bench has one thread count, so two counts take two processes. */
export async function timeSettings(program: string, model: string, s: Settings): Promise<Speeds> {
  const args = ["-r", "2", "-fa", s.fa ? "on" : "off", "-ctk", s.ctk, "-ctv", s.ctv];
  args.push("-ngl", `${s.ngl}`, "-b", `${s.batch}`, "-ub", `${s.ubatch}`);
  if (!s.mmap) args.push("--load-mode", "none");
  if (s.threads === s.threadsBatch) return byHand(program, model, [...args, "-t", `${s.threads}`]);
  const { pp } = await byHand(program, model, [...args, "-t", `${s.threadsBatch}`, "-n", "0"]);
  const { tg } = await byHand(program, model, [...args, "-t", `${s.threads}`, "-p", "0"]);
  return { pp, tg };
}

export function secondsOf({ pp, tg }: Speeds): number {
  return 512 / pp + 128 / tg;
}
