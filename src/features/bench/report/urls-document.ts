import type { Load } from "../../../engines/schema.ts";
import {
  type Block,
  type Document,
  fieldList,
  lead,
  type Section,
  section,
  warningList,
} from "../../../report/document/document.ts";
import { subtitleOf, unfinishedLead } from "../../../report/sections/identity.ts";
import { gateLead, judgedSections } from "../../../report/sections/judged.ts";
import { curveListing, curvePicture } from "../../../report/sections/load-curve.ts";
import { capacityText, type Loaded, loadBlocks } from "../../../report/sections/load.ts";
import { textName } from "../../../runs/text-name.ts";
import { counted } from "../../../system/wording.ts";
import type { UrlsRun } from "../record.ts";
import { groupBy } from "../../../system/group-by.ts";

/** What `bench --url` prints. */
export function urlsAnswer(run: UrlsRun): Section[] {
  return [
    section(null, [facts(run), ...underLoad(loadedOf(run), run.loads[0], curveListing)]),
    ...judgedSections(run),
    section(null, [gateLead(run), warningList(run.warnings)]),
  ];
}

export function urlsDocument(run: UrlsRun): Document {
  return {
    title: `${counted(serversOf(run).length, "server")} under load`,
    subtitle: subtitleOf(run),
    sections: [
      section(null, [
        unfinishedLead(run.status, "These are the samples so far."),
        gateLead(run),
        ...underLoad(loadedOf(run), run.loads[0], curvePicture),
        warningList(run.warnings),
      ]),
      ...judgedSections(run),
      section("Method", [facts(run)]),
    ],
  };
}

/** The tables, the curve, and how many users each server serves. */
export function underLoad(
  all: readonly Loaded[],
  limits: Load | undefined,
  curve: (all: readonly Loaded[]) => Block | null,
): (Block | null)[] {
  if (!limits || all.length === 0) return [];
  const verdicts = [...groupBy(all, ({ label }) => label)].map(([label, own]) => {
    const loads = own.map(({ load }) => load);
    return lead(capacityText(label, loads, limits));
  });
  return [...loadBlocks(all, limits), curve(all), ...verdicts];
}

function serversOf({ results }: UrlsRun): UrlsRun["results"] {
  return results.filter((one, at) => one.server !== results[at - 1]?.server);
}

function loadedOf(run: UrlsRun): Loaded[] {
  const several = serversOf(run).length > 1;
  return run.results.map(({ server, load }) => ({ label: several ? `#${server + 1}` : "", load }));
}

function facts(run: UrlsRun): Block {
  const servers = serversOf(run);
  const runs = Math.max(0, ...run.results.map(({ figures }) => figures[0]?.samples.length ?? 0));
  // Only figures tell how many runs there were, and a run that failed has none.
  const times =
    runs > 0 ? `${counted(runs, "run")}${run.results.length > 1 ? " each" : ""}` : "Runs";
  return fieldList([
    ...servers.map(({ server, url, model }): [string, string] => [
      servers.length > 1 ? `Server #${server + 1}` : "Server",
      `${url}, ${model}`,
    ]),
    ["Workload", textName(run.text)],
    [
      "Method",
      `${times}${run.results.length > 1 ? ", interleaved" : ""}, each on text that the server has not seen`,
    ],
    ["Run", run.id],
  ]);
}
