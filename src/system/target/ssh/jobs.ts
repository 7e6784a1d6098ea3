/** Short commands, which the connection's own shell runs: one round trip for any number. */
import { exitWithin } from "../child.ts";
import type { Command, Exit, Outcome, RunLimits } from "../target.ts";
import type { Connection } from "./connection.ts";
import { holdsNul, jobLine, word } from "./scripts.ts";

export const KILLED: Exit = { code: null, signal: "SIGKILL", startError: null };
export const BAD_ARGUMENT: Exit = { code: null, signal: null, startError: "EINVAL" };

export async function runJob(
  connection: Connection,
  command: Command,
  limits: RunLimits,
): Promise<Outcome> {
  limits.signal?.throwIfAborted();
  if (holdsNul(command)) return { ...BAD_ARGUMENT, stdout: "", stderr: "", timedOut: false };
  const id = connection.newId();
  const exited = Promise.all([connection.answer(`${id}.out`), connection.answer(`${id}.err`)]);
  connection.send(`lt_run ${id} ${word(jobLine(command))}`);
  const kill = (): void => connection.send(`lt_stop ${id}`);
  const { exit, timedOut } = await exitWithin({ exited, kill }, limits);
  const [stdout, stderr] = [between(exit[0].data, connection), between(exit[1].data, connection)];
  return { ...exitOf(stderr.note), stdout: stdout.text, stderr: stderr.text, timedOut };
}

/** From a job's last note: `STATUS START_NS END_NS SIGNAL`, or why it never started. */
export function exitOf(note: string | null): Exit {
  if (note === null) return KILLED;
  const [status = "", start = "", end = "", signal = ""] = note.split(" ");
  if (!/^\d+$/.test(status)) return { code: null, signal: null, startError: status };
  // Where `date` knows no nanoseconds, it prints the N.
  const seconds = /^\d{19,}$/.test(start) ? Number(BigInt(end) - BigInt(start)) / 1e9 : null;
  // A shell reports a signal as a status above 128.
  const named = /^[A-Z]{2,}\d?$/.test(signal) && !signal.startsWith("RT");
  return named
    ? { code: null, signal: `SIG${signal}`, startError: null, seconds }
    : { code: Number(status), signal: null, startError: null, seconds };
}

/** What a job printed after its first mark, and the note of its second. */
function between(data: Buffer, { jobMark }: Connection): { text: string; note: string | null } {
  const [, body = "", note = null] = data.toString().split(`\0${jobMark} `);
  return { text: body.slice(body.indexOf("\n") + 1), note: note && note.replace(/\n.*/s, "") };
}
