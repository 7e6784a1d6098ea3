import { formatBytes } from "../../system/units.ts";
import { counted } from "../../system/wording.ts";
import type { ModelInfo } from "./info.ts";
import { fields, page, type Style, table, withHeading, wrap } from "../../report/layout.ts";
import { engineLabel, simdList, warningLines } from "../../report/wording.ts";

export function renderInfo(info: ModelInfo, style: Style): string {
  const { model, engines } = info;
  const weightBytes = model.tensorTypes.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  const types = model.tensorTypes.map(({ type, tensors, sizeBytes }) => [
    type,
    String(tensors),
    formatBytes(sizeBytes),
    `${((100 * sizeBytes) / weightBytes).toFixed(1)}%`,
  ]);
  const shards = model.shards > 1 ? ` in ${counted(model.shards, "shard")}` : "";
  const experts = model.experts > 0 ? `${model.experts}, ${model.activeExperts} active` : "none";
  return page([
    fields([
      ["Model", model.name],
      ["File", model.path],
      ["Size", formatBytes(model.sizeBytes) + shards],
      ["Architecture", model.architecture],
      ["Parameters", parameters(model.parameters)],
      ["Quantisation", model.quant],
      ["Layers", String(model.layers)],
      ["Experts", experts],
      ["Context limit", model.contextLimit !== null && `${model.contextLimit} tokens`],
      ["Read per token", formatBytes(model.bytesPerToken)],
    ]),
    withHeading(table([["Type", "Tensors", "Size", "Share"], ...types], "lrrr"), style),
    memoryLines(info.memory, style),
    fields([
      ["SIMD of the CPU", simdList(info.cpuSimd)],
      ...engines.map(({ id, simd, unusedSimd }): [string, string] => [
        engineLabel(id, engines),
        simd === null
          ? "unknown"
          : `uses ${simdList(simd)}${unusedSimd?.length ? `\nleaves unused ${unusedSimd.join(" ")}` : ""}`,
      ]),
    ]),
    warningLines(info.warnings, style),
  ]);
}

function parameters(count: number): string {
  return count >= 1e9
    ? `${(count / 1e9).toFixed(2)} billion`
    : `${(count / 1e6).toFixed(1)} million`;
}

function memoryLines(
  { ctx, places, promptCacheBytes }: ModelInfo["memory"],
  style: Style,
): string[] {
  const rows = places.map((place) => [
    place.name,
    ...[place.weightsBytes, place.cacheBytes, place.computeBytes, place.totalBytes].map(
      formatBytes,
    ),
    place.capacityBytes === null ? "-" : formatBytes(place.capacityBytes),
  ]);
  const over = places.some((place) => place.totalBytes > (place.capacityBytes ?? Infinity));
  const notes = [
    over && "That does not fit. `llamatach tune` looks for a setting that does.",
    promptCacheBytes &&
      `llama-server's prompt cache may add ${formatBytes(promptCacheBytes)} of RAM.`,
  ];
  return [
    `Estimated memory at a context of ${ctx}${places.length > 1 ? ", fully offloaded" : ""}:`,
    ...withHeading(
      table([["", "Weights", "Cache", "Compute", "Total", "Of"], ...rows], "lrrrrr"),
      style,
    ),
    ...notes.flatMap((note) => (note ? wrap(note) : [])),
  ];
}
