/** A doubt about a result. It travels with the numbers into every output. */
export interface Warning {
  /** Stable name, such as `busy-machine`. */
  id: string;
  message: string;
}

/** What any long piece of work may say while it runs. */
export type ProgressEvent =
  | { type: "status"; message: string }
  | { type: "warning"; warning: Warning }
  | { type: "transfer"; label: string; doneBytes: number; totalBytes: number | null };

export interface Observed<Event = ProgressEvent> {
  signal?: AbortSignal | undefined;
  onEvent?: ((event: Event) => void) | undefined;
}
