/** Why variants have no speed, or are missing. */
import type { Fault, LabSetting, Verdict } from "../kind.ts";
import { type Block, note } from "../../../report/document/document.ts";

export const FAULT_WORDS: Readonly<Record<Fault["kind"], string>> = {
  "compile-error": "compile error",
  wrong: "wrong",
  crash: "crash",
  "endless-loop": "endless loop",
};

const VERBS: Readonly<Record<Fault["kind"], string>> = {
  "compile-error": "does not compile",
  wrong: "is wrong",
  crash: "crashed",
  "endless-loop": "seems to be in an endless loop",
};

export function faultBlocks(
  variants: readonly Pick<Verdict, "name" | "fault" | "compilerWarnings">[],
): Block[] {
  const shown = new Set<string>();
  // A mistake in a shared file gives every variant the same message.
  const once = (message: string): Block[] =>
    shown.has(message) || !shown.add(message)
      ? []
      : [{ type: "code", language: "text", lines: message.split("\n") }];
  return variants.flatMap(({ name, fault, compilerWarnings }): Block[] => {
    const warned = compilerWarnings ? once(compilerWarnings) : [];
    if (warned.length > 0)
      warned.unshift({ type: "text", text: `The compiler warns about ${name}:` });
    if (!fault) return warned;
    const said = `${name} ${VERBS[fault.kind]}`;
    if (fault.kind !== "compile-error")
      return [{ type: "text", text: `${said}. ${fault.message}` }, ...warned];
    const message = once(fault.message);
    return [
      { type: "text", text: message.length > 0 ? `${said}:` : `${said}, for the same reason.` },
      ...message,
    ];
  });
}

/** More than `mostNames` with one reason are only counted. */
export function leftOutNote(leftOut: LabSetting["leftOut"], mostNames: number = 2): Block | null {
  const reasons = [...new Set(leftOut.map(({ reason }) => reason))];
  const lines = reasons.map((reason) => {
    const names = leftOut.filter((one) => one.reason === reason).map(({ name }) => name);
    return `Left out ${names.length > mostNames ? `${names.length} variants` : names.join(", ")}: ${reason}.`;
  });
  return note(lines.join("\n"));
}
