import { LlamatachError } from "../core/errors.ts";
import type { EngineFacts } from "../engines/engine.ts";
import { installHint } from "../engines/install-hint.ts";
import { buildsOnPath, EMBEDDED, locateEngines } from "../engines/locate.ts";
import { openEngine } from "../engines/open.ts";
import { detectHardware } from "../hardware/detect.ts";
import type { Detection } from "../runs/facts.ts";
import { FORMAT } from "../runs/run.ts";
import { localTarget } from "../target/local.ts";
import { buildWarnings } from "./build-warnings.ts";
import type { CommonOptions } from "./options.ts";

/** The hardware, and the engines named or else all that are found. */
export async function detect({ engines = [], signal }: CommonOptions = {}): Promise<Detection> {
  const target = localTarget;
  const ids =
    engines.length > 0
      ? await locateEngines(target, engines)
      : [...(await buildsOnPath(target)), EMBEDDED];
  const { hardware, warnings } = await detectHardware(target, signal);
  const found: EngineFacts[] = [];
  for (const id of ids) {
    try {
      const opened = await openEngine(target, id, { cpu: hardware.cpu, cached: false, signal });
      found.push(opened.engine.facts);
      warnings.push(...opened.warnings, ...buildWarnings(opened.engine.facts, hardware.gpus));
    } catch (error) {
      if (!(error instanceof LlamatachError) || engines.length > 0) throw error;
      warnings.push({ id: error.code, message: `${error.message} ${error.fix}` });
    }
  }
  const install = found.some((facts) => facts.server) ? null : await installHint(target);
  return { format: FORMAT, kind: "detect", hardware, engines: found, install, warnings };
}
