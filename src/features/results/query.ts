/** Which rows are shown, and in what order. */
import { win32 } from "node:path";
import { gpusLabel } from "../../runs/gpu-use.ts";
import type { Measurement } from "../../runs/measurement.ts";
import type { ResultSort } from "./choices.ts";
import { deviceLabel, type ResultRow } from "./tables.ts";

type Order = (a: ResultRow, b: ResultRow) => number;

/** Each word must be there, in any case. Spaces, `-` and `_` do not count, so `rtx4090` will do. */
export function matcher(gpu: string, model: string): (measurement: Measurement) => boolean {
  const [gpuWords, modelWords] = [wordsOf(gpu), wordsOf(model)];
  return ({ gpusUsed, machine, model: { name, quant, path } }) =>
    holds(gpuWords, () => deviceLabel({ gpu: gpusLabel(gpusUsed) || null, cpu: machine.cpu })) &&
    holds(modelWords, () => [name, quant, win32.basename(path ?? "")].join("/"));
}

function wordsOf(query: string): string[] {
  const words = query.split(/\s+/).map(squeezed).filter(Boolean);
  return words.join() === "all" ? [] : words;
}

function holds(words: readonly string[], text: () => string): boolean {
  return words.every((word) => squeezed(text()).includes(word));
}

function squeezed(text: string): string {
  return text.toLowerCase().replace(/[\s_-]/g, "");
}

/** The fastest, the newest, or by name. Ties go to the faster row. */
export function orderOf(sort: ResultSort): Order {
  const speed =
    (phase: "pp" | "tg"): Order =>
    (a, b) =>
      (b[phase]?.median ?? 0) - (a[phase]?.median ?? 0);
  const [pp, tg] = [speed("pp"), speed("tg")];
  const names = new Intl.Collator("en", { numeric: true });
  const orders: Record<ResultSort, Order> = {
    tg,
    pp,
    gpu: (a, b) => names.compare(deviceLabel(a), deviceLabel(b)),
    model: (a, b) => names.compare(a.model, b.model) || names.compare(a.quant ?? "", b.quant ?? ""),
    date: (a, b) => names.compare(b.createdAt ?? "", a.createdAt ?? ""),
  };
  return (a, b) => orders[sort](a, b) || tg(a, b) || pp(a, b);
}
