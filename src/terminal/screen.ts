import { type Io, isTerminal } from "./io.ts";

/** Progress on stderr: lines that stay, and below them, on a terminal, lines that are redrawn. */
export class Screen {
  readonly live: boolean;
  readonly #io: Io;
  #redraw: (((text: string) => void) & { clear(): void }) | null = null;
  #footer: readonly string[] = [];
  #closed = false;

  constructor(io: Io) {
    this.#io = io;
    this.live = isTerminal(io.stderr, io);
  }

  /** Must be awaited before anything can be redrawn. */
  async open(): Promise<void> {
    if (!this.live) return;
    const { createLogUpdate } = await import("log-update");
    this.#redraw = createLogUpdate(this.#io.stderr, { showCursor: true });
  }

  print(lines: readonly string[]): void {
    if (lines.length === 0) return;
    this.#redraw?.clear();
    this.#io.stderr.write(`${lines.join("\n")}\n`);
    this.show(this.#footer);
  }

  show(lines: readonly string[]): void {
    this.#footer = lines;
    if (this.#closed) return;
    if (lines.length > 0) this.#redraw?.(lines.join("\n"));
    else this.#redraw?.clear();
  }

  close(): void {
    this.show([]);
    this.#closed = true;
  }
}
