import { runInNewContext } from "node:vm";
import { systemCode } from "./errors.ts";

/** `null` if it takes too long. Nothing else, not even Ctrl-C, stops a pattern that backtracks without end. */
export function withinLimit<T>(limitMs: number, search: () => T): T | null {
  try {
    return runInNewContext("search()", { search }, { timeout: limitMs }) as T;
  } catch (error) {
    if (systemCode(error) === "ERR_SCRIPT_EXECUTION_TIMEOUT") return null;
    throw error;
  }
}
