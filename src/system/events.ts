/** A doubt about a result. It travels with the numbers into every output. */
export interface Warning {
  /** Stable name, such as `busy-machine`. */
  id: string;
  message: string;
}

/** The warning of a result that was measured, but that the store would not take. */
export const NOT_STORED = "not-stored";

/** What any long piece of work may say while it runs. */
export type ProgressEvent =
  | { type: "status"; message: string }
  | { type: "warning"; warning: Warning }
  | { type: "transfer"; label: string; doneBytes: number; totalBytes: number | null };

export interface Observed<Event = ProgressEvent> {
  signal?: AbortSignal | undefined;
  onEvent?: ((event: Event) => void) | undefined;
}
