/** What `submit` says before and after it sends. */
import { posix } from "node:path";
import {
  attached,
  type Block,
  fieldList,
  lead,
  paragraph,
  type Section,
  section,
} from "../../report/document/document.ts";
import { formatBytes } from "../../system/units.ts";
import type { Delivery, Route } from "./routes.ts";
import type { Submission } from "./submit.ts";

const NAMES: Readonly<Record<Route, string>> = {
  "pull-request": "pull request",
  gist: "gist",
  file: "local file",
};

/** It follows the file, so that where that goes is still on the screen at the question. */
export function planSection(plan: Submission): Section {
  const { repo, path, sparePath, content } = plan;
  const size = formatBytes(Buffer.byteLength(content));
  const spare = sparePath ? ["or, if another result has that name,", sparePath] : [];
  const how = `A pull request on ${repo}, from your GitHub account, and from a fork if you cannot push there:`;
  const places = [
    ...(repo ? [[how, path, ...spare]] : []),
    ["A secret gist of yours, open to whoever has its address:", posix.basename(path)],
    ["A file in this folder, which is sent nowhere:", plan.localPath],
  ];
  return section(null, [
    paragraph(`That is the whole file (${size}). Its title is:\n  ${plan.title}`),
    lead("It goes to the first of these that works:"),
    attached(fieldList(places.map((lines, index) => [`${index + 1}.`, lines.join("\n  ")]))),
    repoHint(plan),
  ]);
}

export function question({ repo }: Submission): string {
  const first = repo ? `as a pull request on ${repo} or, failing that, ` : "";
  return `Send it ${first}as a secret gist?`;
}

export function outcomeSection(submission: Submission): Section {
  const { delivery, skipped } = submission;
  if (!delivery) return section(null, [paragraph("Nothing was sent.")]);
  return section(null, [
    lead(headline(delivery)),
    attached({ type: "code", language: "", lines: [delivery.location] }),
    paragraph(skipped.map(({ route, reason }) => `No ${NAMES[route]}: ${reason}`).join("\n")),
    repoHint(submission),
  ]);
}

function headline({ route, duplicate, state }: Delivery): string {
  if (route === "file")
    return `Nothing was sent. The run ${duplicate ? "was already" : "is"} saved as a local file:`;
  if (!duplicate) return route === "gist" ? "Made a secret gist:" : "Opened a pull request:";
  if (state === "merged") return "Nothing was sent, since the repository already has this run:";
  return `Nothing was sent, since this run already has a ${NAMES[route]}${state ? `, which is ${state}` : ""}:`;
}

function repoHint({ setRepo }: Submission): Block | null {
  return paragraph(setRepo && `To open pull requests, set a results repository:\n  ${setRepo}`);
}
