import type { InferOutput } from "valibot";
import type { warningSchema } from "./schema.ts";
import { distinct } from "./distinct.ts";

/** A doubt about a result. It travels with the numbers into every output. */
export type Warning = InferOutput<typeof warningSchema>;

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

/** Each message once. */
export function distinctWarnings(warnings: readonly Warning[]): Warning[] {
  return distinct(warnings, ({ message }) => message);
}

/** The warnings of several things, each once. One that not all of them have says whose it is. */
export function attributed(all: readonly [name: string, readonly Warning[]][]): Warning[] {
  return distinctWarnings(all.flatMap(([, own]) => own)).map(({ id, message }) => {
    const owners = all.filter(([, own]) => own.some((one) => one.message === message));
    const names = owners.length < all.length ? `${owners.map(([name]) => name).join(", ")}: ` : "";
    return { id, message: names + message };
  });
}
