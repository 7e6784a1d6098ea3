import type { Settings } from "../../engines/settings.ts";
import type { RunHeader } from "../../runs/run.ts";

/** What `llamatach run` stores. Neither the prompt nor the text is kept. */
export interface TextRun extends RunHeader {
  kind: "run";
  status: "done";
  engine: string;
  /** `null` when the engine was left to choose. */
  settings: Settings | null;
  ctx: number;
  promptTokens: number;
  genTokens: number;
  pp: number | null;
  tg: number | null;
  loadSeconds: number;
}
