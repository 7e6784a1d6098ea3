/** What `submit` says before and after it sends. */
import { posix } from "node:path";
import type { Submission } from "./submit.ts";
import { formatBytes } from "../../system/units.ts";
import { page, printable, type Style, wrap } from "../../report/layout.ts";
import type { Delivery, Route } from "./delivery.ts";

const NAMES: Readonly<Record<Route, string>> = {
  "pull-request": "pull request",
  gist: "gist",
  file: "local file",
};

/** The file comes first, so that where it goes is still on the screen at the question. */
export function renderPlan(plan: Submission, style: Style): string {
  const { repo, path, sparePath, content } = plan;
  const size = formatBytes(Buffer.byteLength(content));
  const places: [string, ...string[]][] = [
    ["A secret gist of yours, open to whoever has its address:", posix.basename(path)],
    ["A file in this folder, which is sent nowhere:", plan.localPath],
  ];
  if (repo) {
    const how = `A pull request on ${repo}, from your GitHub account, and from a fork if you cannot push there:`;
    places.unshift([
      how,
      path,
      ...(sparePath ? ["or, if another result has that name,", sparePath] : []),
    ]);
  }
  return page([
    [content.trimEnd()],
    [...wrap(`That is the whole file (${size}). Its title is:`), ...wrap(plan.title, "  ")],
    [
      style.bold("It goes to the first of these that works:"),
      ...places.flatMap(([how, ...paths], index) => [
        ...wrap(how, `${index + 1}. `),
        ...paths.map((one) => `     ${one}`),
      ]),
    ],
    repoHint(plan),
  ]);
}

export function question({ repo }: Submission): string {
  const first = repo ? `as a pull request on ${repo} or, failing that, ` : "";
  return `Send it ${first}as a secret gist?`;
}

export function renderOutcome(submission: Submission, style: Style): string {
  const { delivery, skipped } = submission;
  if (!delivery) return "Nothing was sent.\n";
  return page([
    [...wrap(headline(delivery)).map(style.bold), `  ${printable(delivery.location)}`],
    skipped.flatMap(({ route, reason }) => wrap(`No ${NAMES[route]}: ${reason}`, "", "  ")),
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

function repoHint({ setRepo }: Submission): string[] {
  return setRepo ? ["To open pull requests, set a results repository:", `  ${setRepo}`] : [];
}
