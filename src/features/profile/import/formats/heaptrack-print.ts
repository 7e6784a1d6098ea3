/** The text of `heaptrack_print`, and the three lines that `heaptrack` itself ends with. */
import { type HeapReport, type HeapSite, leadingSites } from "../../data/heap-report.ts";
import { frameOf, libraryName, withoutRustEscapes, withoutSignature } from "../names.ts";

/** Its units are powers of 1000. */
const UNITS = "BKMGT";
/** Never the start of a longer number, such as the 1 of 1,234. */
const COUNT = String.raw`\d{1,19}(?![.,]?\d)`;
const SIZE = String.raw`\d{1,15}(?:[.,]\d+)?[BKMGT]B?`;
const TITLES: readonly string[] = [
  `(?<calls>${COUNT}) calls to allocation functions with (?<peak>${SIZE}) peak consumption from`,
  `(?<peak>${SIZE}) peak memory consumed over (?<calls>${COUNT}) calls from`,
  `(?<temporary>${COUNT}) temporary allocations of (?<calls>${COUNT}) allocations in total \\(.*\\) from`,
];
/** Under a title: the function, then its line and its file. */
const PLACE = String.raw`\n *(?<name>\S.*)(?:\n +at (?<location>.*))?(?:\n +in (?<path>.*))?`;

export function parseHeaptrackPrint(output: string): HeapReport | null {
  const text = output.replace(/[ \t\r]{1,200}$/gm, "");
  const field = (label: string, value: string = COUNT): string | undefined =>
    new RegExp(`^[ \\t]*${label}:[ \\t]+(${value})`, "m").exec(text)?.[1];
  const brief = text.includes("heaptrack stats:");
  const allocations = field("calls to allocation functions") ?? (brief && field("allocations"));
  if (!allocations) return null;
  const temporary = field("temporary (?:memory )?allocations");
  return {
    command: field("Debuggee command was", ".*") ?? null,
    allocations: Number(allocations),
    temporaryAllocations: temporary ? Number(temporary) : null,
    peakBytes: bytesOf(field("peak heap memory consumption", SIZE)),
    leakedBytes: bytesOf(field("total memory leaked", SIZE)),
    sites: sitesOf(text),
  };
}

function sitesOf(text: string): HeapSite[] {
  const sites = new Map<string, HeapSite>();
  for (const title of TITLES) {
    for (const { groups = {} } of text.matchAll(new RegExp(`^${title}${PLACE}`, "gm"))) {
      const { name = "", location = null, path = "", calls, peak, temporary } = groups;
      const key = [name, location, path, calls].join("\n");
      const frame = frameOf(withoutRustEscapes(withoutSignature(name)), libraryName(path));
      sites.set(key, {
        name: frame.name,
        library: frame.library,
        location,
        allocations: Number(calls),
        temporaryAllocations: temporary ? Number(temporary) : null,
        peakBytes: bytesOf(peak) ?? sites.get(key)?.peakBytes ?? null,
      });
    }
  }
  return leadingSites([...sites.values()]);
}

function bytesOf(size: string | undefined): number | null {
  if (size === undefined) return null;
  const power = UNITS.indexOf(/[A-Z]/.exec(size)?.[0] ?? "B");
  return Math.round(Number.parseFloat(size.replace(",", ".")) * 1000 ** power);
}
