import type { EngineFacts } from "../../engines/engine.ts";
import type { Detection } from "./detect.ts";
import { fields, page, printable, type Style, wrap } from "../../report/layout.ts";
import { deviceLine, hardwareRows } from "../../report/sections/machine.ts";
import { simdList, warningLines } from "../../report/wording.ts";

export function renderDetection(detection: Detection, style: Style): string {
  return page([
    fields(hardwareRows(detection.hardware)),
    ...detection.engines.map((facts) => engineLines(facts, style)),
    detection.install ? wrap(`No llama-server was found. ${detection.install}`) : [],
    warningLines(detection.warnings, style),
  ]);
}

function engineLines(facts: EngineFacts, style: Style): string[] {
  const { kind, version, commit, devices } = facts;
  const embedded = kind === "embedded";
  const identity = [
    `${embedded ? "llama.cpp" : kind} ${version ?? "of unknown version"}`,
    commit && `commit ${commit}`,
    embedded && "in node-llama-cpp",
  ];
  const deviceLines = devices?.map(deviceLine);
  return [
    style.bold(printable(`Engine ${facts.id}`)),
    ...fields([
      ["  Build", identity.filter(Boolean).join(", ")],
      ["  Server", !embedded && (facts.server ?? "none beside it")],
      [
        "  Devices",
        deviceLines ? deviceLines.join("\n") || "CPU only" : "unknown until a model loads",
      ],
      ["  SIMD", simdList(facts.simd)],
      ["  Unused", facts.unusedSimd?.join(" ") ?? null],
    ]),
  ];
}
