/*
 * heaptrack's two halves, without its script, which opens a window, leaves a pipe in /tmp when it is
 * killed, and never ends for a static program. The library writes a line for each event to a file.
 */
import { dirname, join } from "node:path";
import { WorkError } from "../../../../system/errors.ts";
import type { Observed } from "../../../../system/events.ts";
import type { Command, Target } from "../../../../system/target/target.ts";
import type { HeapReport } from "../../data/heap-report.ts";
import { importFile } from "../../import/import.ts";
import { installAdvice } from "../perf/obstacles.ts";
import { errorText, finished } from "../run-tool.ts";

export interface Heaptrack {
  library: string;
  interpreter: string;
}

/** Before `$1` bytes, only what names the code; then all, up to `$2` bytes more. */
const INTERPRET =
  '{ head -c "$1" "$0" | grep -av "^[+-] "; tail -c "+$(($1 + 1))" "$0" | head -c "$2"; } | "$3" > "$4"';

export async function findHeaptrack(target: Target): Promise<Heaptrack> {
  const [script] = await target.stat(await target.which("heaptrack"));
  const [text] = await target.readTexts(script ? [script.realPath] : []);
  // LIB_REL_PATH="../lib/heaptrack"
  const part = (variable: string, name: string): string => {
    const folder = new RegExp(`^${variable}_REL_PATH="(.*)"`, "m").exec(text ?? "")?.[1];
    return join(dirname(script?.realPath ?? "/"), folder ?? "", name);
  };
  const library = part("LIB", "libheaptrack_preload.so");
  const interpreter = part("LIBEXEC", "heaptrack_interpret");
  if (script && (await target.stat([library, interpreter])).every(Boolean))
    return { library, interpreter };
  const cause = script ? `its library is not at ${library}` : "there is none on PATH";
  const fix =
    target.platform === "linux"
      ? await installAdvice(target, "heaptrack")
      : "It runs only on Linux. Leave out --heap.";
  throw new WorkError("heaptrack-missing", `--heap needs heaptrack, and ${cause}.`, fix);
}

/** The events of one process. */
export class HeapLog {
  readonly #target: Target;
  readonly #heaptrack: Heaptrack;
  readonly #path: string;

  constructor(target: Target, heaptrack: Heaptrack, path: string) {
    this.#target = target;
    this.#heaptrack = heaptrack;
    this.#path = path;
  }

  /** Only the program itself is tracked: heaptrack takes these away from its children. */
  tracking(command: Command): Command {
    const others = command.env?.LD_PRELOAD ?? this.#target.env.LD_PRELOAD;
    const preload = [this.#heaptrack.library, others].filter(Boolean).join(":");
    const variables = [`LD_PRELOAD=${preload}`, `DUMP_HEAPTRACK_OUTPUT=${this.#path}`];
    return { ...command, argv: ["/usr/bin/env", ...variables, ...command.argv] };
  }

  async sizeBytes(): Promise<number> {
    const [file] = await this.#target.stat([this.#path]);
    return file?.sizeBytes ?? 0;
  }

  /** Of the allocations between two sizes of the log. `null` if it is empty. */
  async report(fromBytes: number, toBytes: number, observed: Observed): Promise<HeapReport | null> {
    if (toBytes === 0) return null;
    const path = `${this.#path}.read`;
    const range = [fromBytes, toBytes - fromBytes].map(String);
    const args = [this.#path, ...range, this.#heaptrack.interpreter, path];
    const argv = ["/bin/sh", "-c", INTERPRET, ...args];
    const env = { LC_ALL: "C", DEBUGINFOD_URLS: undefined };
    const ended = await finished(this.#target.spawn({ argv, env }), observed.signal);
    if (ended.code !== 0) {
      const message = `heaptrack could not read its own log. ${errorText(ended)}`;
      throw new WorkError("heaptrack-failed", message, "Check that TMPDIR has room.");
    }
    const { heap } = await importFile(this.#target, path, { signal: observed.signal });
    // The command is stored elsewhere, without its keys.
    return heap && { ...heap, command: null };
  }
}
