import { pathsOf } from "../stacks/paths.ts";
import type { Profile } from "../stacks/profile.ts";
import { sumOf } from "../stacks/selection.ts";
import type { Picture } from "../../../report/document/document.ts";
import { Html, html } from "../../../report/markup.ts";
import { type Graph, plain, scriptData } from "./flame/graph.ts";
import { FLAME_SCRIPT } from "./flame/script.ts";
import { PX, stillPicture } from "./flame/still.ts";
import { FLAME_CSS } from "./flame/style.ts";
import { sampleCount } from "./wording.ts";

export interface FlamegraphOptions {
  title: string;
  /** Default: the number of samples. */
  subtitle?: string | undefined;
  /** It opens with the innermost functions at the top, and their callers below. */
  inverted?: boolean | undefined;
}

/** libxml2, which most image viewers use, refuses a text of more than 10 MB. */
const PART_LENGTH = 1_000_000;

/** One file that needs no other. Several phases become its lowest bands. */
export function flamegraphSvg(profile: Profile, options: FlamegraphOptions): string {
  return graphSvg(graphOf(profile, options));
}

/** The same, for a page. */
export function flamegraphBlock(profile: Profile): Picture {
  return graphBlock(graphOf(profile, { title: "" }));
}

export function graphSvg(graph: Graph): string {
  const extras = `<style>${FLAME_CSS}</style>\n<script><![CDATA[${FLAME_SCRIPT}]]></script>\n`;
  const svg = svgElement(graph, new Html(extras));
  return `<?xml version="1.0" encoding="UTF-8"?>\n${svg.markup}`;
}

export function graphBlock(graph: Graph): Picture {
  return { type: "picture", markup: svgElement(graph, null), css: FLAME_CSS, script: FLAME_SCRIPT };
}

function graphOf(
  profile: Profile,
  { title, subtitle, inverted = false }: FlamegraphOptions,
): Graph {
  return {
    ...pathsOf(profile),
    title,
    subtitle: subtitle ?? sampleCount(sumOf(profile.stacks).samples),
    inverted,
    measure: profile.event ?? "samples",
    noise: null,
  };
}

function svgElement(graph: Graph, extras: Html | null): Html {
  const { markup, height } = stillPicture(graph);
  const data = scriptData(graph);
  const parts = Array.from({ length: Math.ceil(data.length / PART_LENGTH) }, (_, index) =>
    data.slice(index * PART_LENGTH, (index + 1) * PART_LENGTH),
  );
  const name = graph.title ? `Flamegraph: ${plain(graph.title)}` : "Flamegraph";
  return html`<svg xmlns="http://www.w3.org/2000/svg" class="flamegraph" width="${PX.width}" height="${height}" viewBox="0 0 ${PX.width} ${height}" role="img" aria-label="${name}">
${markup}
${parts.map((part) => html`<metadata>${new Html(part)}</metadata>\n`)}${extras}</svg>\n`;
}
