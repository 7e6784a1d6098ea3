import { LlamatachError } from "../../../system/errors.ts";
import type { Skipped } from "../kind.ts";
import type { EngineFacts } from "../../../engines/engine.ts";
import { openEngine } from "../../../engines/open.ts";
import { watchSlowdowns } from "../../../hardware/slowdowns.ts";
import type { Target } from "../../../system/target/target.ts";
import {
  buildEvidence,
  type Examination,
  inspectMachine,
  timeMemory,
  whyNotProfiled,
} from "./examination.ts";
import type { CommonOptions } from "../../../measure/options.ts";

/** The machine, the engines and the tools, with no model. */
export async function examineMachine(
  target: Target,
  ids: readonly string[],
  options: CommonOptions,
): Promise<Examination> {
  const { signal, onEvent } = options;
  const { hardware, warnings, busyCpus } = await inspectMachine(target, options);
  const slowdownsSince = await watchSlowdowns(target, hardware, signal);
  const ram = await timeMemory(target, hardware, options);
  const slowdowns = await slowdownsSince();
  const skipped: Skipped[] = "unknown" in ram ? [{ id: "bandwidth", reason: ram.unknown }] : [];

  onEvent?.({ type: "status", message: "Looking at the engines and the tools" });
  const engines: EngineFacts[] = [];
  for (const id of ids) {
    try {
      const opened = await openEngine(target, id, { cpu: hardware.cpu, cached: false, signal });
      engines.push(opened.engine.facts);
      warnings.push(...opened.warnings);
    } catch (error) {
      if (!(error instanceof LlamatachError) || options.engines?.length) throw error;
      skipped.push({ id: "engine", reason: `${error.message} ${error.fix}` });
    }
  }
  const builds = await buildEvidence(target, hardware, engines, options);
  const found = await Promise.all(["objdump", "llvm-objdump"].map((name) => target.which(name)));
  if (found.flat().length === 0 && builds.skipped.length === 0) {
    const reason = "The rules that read instructions need objdump. Install binutils or LLVM.";
    skipped.push({ id: "instructions", reason });
  }
  return {
    examined: "machine",
    subject: hardware.cpu.name ?? "This machine",
    evidence: [{ hardware, busyCpus, slowdowns }, ...builds.evidence],
    engines,
    bandwidth: "unknown" in ram ? null : ram,
    skipped: [...skipped, ...(await whyNotProfiled(target, options)), ...builds.skipped],
    warnings,
  };
}
