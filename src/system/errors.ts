/** A failure that the user can act on. `message` gives the cause and `fix` the next step. */
export class LlamatachError extends Error {
  /** Stable name of the cause, such as `model-truncated`. */
  readonly code: string;
  readonly fix: string;

  constructor(code: string, message: string, fix: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
    this.code = code;
    this.fix = fix;
  }
}

/** The request cannot be right, whatever the machine does. The CLI exits 2. */
export class InputError extends LlamatachError {}

/** The request was sound and the work failed. The CLI exits 1. */
export class WorkError extends LlamatachError {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A system error's own words, without its code and call, to follow a colon. */
export function causeOf(error: unknown): string {
  // ENOSPC: no space left on device, write
  return /^E[A-Z]+: ([^,]+)/.exec(messageOf(error))?.[1] ?? messageOf(error).replace(/\.$/, "");
}

/** The `code` of a system error, such as `ENOENT`. */
export function systemCode(error: unknown): string | null {
  if (typeof error !== "object" || error === null || !("code" in error)) return null;
  return typeof error.code === "string" ? error.code : null;
}

/** The disk is full, or the user's share of it. */
export function isOutOfSpace(error: unknown): boolean {
  return ["ENOSPC", "EDQUOT", "EFBIG"].includes(systemCode(error) ?? "");
}
