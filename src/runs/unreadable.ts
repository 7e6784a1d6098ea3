/** Why some text is no run. It names no file; whoever read the text does. */
export class Unreadable extends Error {
  /** `foreign` is sound text of another kind, such as a `package.json`. */
  readonly reason: "unreadable" | "foreign" | "newer-format" | "schema";

  constructor(reason: Unreadable["reason"], cause: string) {
    super(cause);
    this.reason = reason;
  }
}
