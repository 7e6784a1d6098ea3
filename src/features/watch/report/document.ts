import {
  attached,
  type Block,
  type Document,
  detail,
  fieldList,
  lead,
  listed,
  note,
  paragraph,
  type Section,
  section,
  warningList,
} from "../../../report/document/document.ts";
import type { Step } from "../../../report/next.ts";
import { subtitleOf } from "../../../report/sections/identity.ts";
import type { Warning } from "../../../system/events.ts";
import { formatBytes, formatDuration } from "../../../system/units.ts";
import { countedMany, counted, grouped, someOf, wholePercent } from "../../../system/wording.ts";
import { step } from "../../../terminal/next-steps.ts";
import type { WatchRun } from "../kind.ts";
import { MAX_BODY_BYTES } from "../wire/exchange.ts";
import { cellsOf, headingOf } from "./live.ts";
import { PHASES, summariseWatch, type WatchSummary } from "./summary.ts";
import { PHASE_LABELS, timeline } from "./timeline.ts";

const LISTED_REQUESTS = 200;
/** A smaller share would be printed as 0%. */
const NOTABLE = 0.005;

export function watchAnswer(run: WatchRun): Section[] {
  const summary = summariseWatch(run);
  return [
    section(null, [verdict(run, summary), phaseTable(summary), ...fixBlocks(summary)]),
    section(null, [warningList(watchWarnings(run))]),
  ];
}

export function watchDocument(run: WatchRun): Document {
  const summary = summariseWatch(run);
  const { requests, server } = run;
  const { seconds, totalSeconds } = summary;
  const from = Math.max(0, requests.length - LISTED_REQUESTS);
  const columns = headingOf(requests.some(({ drafts }) => drafts));
  return {
    title: "Where the waiting went",
    subtitle: subtitleOf(run),
    sections: [
      section(null, [
        verdict(run, summary),
        totalSeconds > 0 && {
          type: "shares",
          title: "The time of all requests",
          caption: "Requests that overlap each count in full.",
          axisLabel: "Share of the time",
          classes: PHASES.map((phase) => PHASE_LABELS[phase]),
          rows: [
            {
              label: formatDuration(totalSeconds),
              shares: PHASES.map((phase) => seconds[phase] / totalSeconds),
            },
          ],
        },
        timeline(requests),
        phaseTable(summary),
        warningList(watchWarnings(run)),
      ]),
      section("Fixes", fixBlocks(summary)),
      section("Method", [
        fieldList([
          [
            "Server",
            listed([
              run.url,
              server?.slots ? counted(server.slots, "slot") : null,
              server?.ctx ? `context ${server.ctx}` : null,
            ]),
          ],
          ["Model", server?.model],
          ["Costs", "A miss costs its share, by tokens, of the time that its prompt took"],
          ["Run", run.id],
        ]),
      ]),
      detail(from > 0 ? `The last ${LISTED_REQUESTS} requests` : "Requests", [
        {
          type: "table",
          heading: [...columns, "Miss"],
          align: `${"r".repeat(columns.length)}s`,
          rows: requests.slice(from).map((request, at) => ({
            cells: [
              ...cellsOf(request, from + at + 1).slice(0, columns.length),
              request.failure ?? request.cause ?? "",
            ],
            tone: request.failure ? "bad" : request.cause ? "warn" : "plain",
          })),
        },
        note(requests.length > 0 && "? is not known, and ~ is an estimate."),
      ]),
    ],
  };
}

/** The server's own command is the baseline that matters, and only its user knows that. */
export function tuneStep({ id, requests, server }: WatchRun): Step | null {
  if (!requests.some(({ conversation, failure }) => conversation !== null && !failure)) return null;
  const subject = server?.slots ? ["--", "YOUR-SERVER-COMMAND"] : [server?.model ?? "MODEL"];
  return step("Stop the server, and tune on this traffic", "tune", "--workload", id, subject);
}

function verdict({ requests, warnings }: WatchRun, summary: WatchSummary): Block | null {
  const { conversations, seconds, totalSeconds, cachedShare, fixes } = summary;
  if (requests.length === 0)
    return lead(
      `No request for text came. Check that ${warnings.some(({ id }) => id === "no-server") ? "the server is running, and that " : ""}the client's address names the proxy's port.`,
    );
  if (fixes.length === 0 && requests.every(({ failure }) => failure))
    return lead(`No request was answered, of ${grouped(requests.length)}.`, "bad");
  const misses = fixes.reduce((sum, fix) => sum + fix.misses, 0);
  const all = `${countedMany(requests.length, "request")} in ${counted(conversations, "conversation")}`;
  const cached =
    cachedShare === null
      ? ""
      : ` The cache held ${wholePercent(cachedShare)} of the prompts' tokens.`;
  if (misses === 0)
    return lead(`No miss was found: ${all}.${cached}`, cachedShare === null ? "plain" : "good");
  const cost =
    seconds.reread > 0
      ? `, which took ${wholePercent(seconds.reread / totalSeconds)} of the time`
      : "";
  return lead(`${grouped(misses)} of ${all} missed the cache${cost}.${cached}`, "warn");
}

function phaseTable({ seconds, totalSeconds }: WatchSummary): Block {
  const shown = PHASES.filter(
    (phase) => totalSeconds > 0 && (phase !== "unknown" || seconds[phase] > NOTABLE * totalSeconds),
  );
  return {
    type: "table",
    heading: ["Spent on", "Time", "Share"],
    align: "lrr",
    rows: shown.map((phase) => ({
      cells: [
        PHASE_LABELS[phase].label,
        formatDuration(seconds[phase]),
        wholePercent(seconds[phase] / totalSeconds),
      ],
    })),
  };
}

function fixBlocks({ fixes }: WatchSummary): (Block | null)[] {
  return fixes.flatMap(({ title, cause, evidence, fix }, index) => [
    lead(`${index + 1}. ${title} (${cause})`),
    attached(paragraph(`${evidence} ${fix}`)),
  ]);
}

/** What the figures leave out. */
export function watchWarnings({ requests, warnings }: WatchRun): Warning[] {
  const answered = requests.filter(({ failure }) => !failure);
  const failures = requests.flatMap(({ failure }) => failure ?? []);
  const some = (id: string, { length }: readonly unknown[], text: string): Warning[] =>
    length > 0 ? [{ id, message: `${counted(length, "request")} ${text}` }] : [];
  return [
    ...some("requests-failed", failures, `did not finish: ${someOf(failures)}.`),
    ...some(
      "context-exceeded",
      failures.filter((one) => one === "context-exceeded"),
      "did not fit a slot. Raise the server's -c, or tell the client its limit.",
    ),
    ...some(
      "not-analysed",
      answered.filter(({ conversation }) => conversation === null),
      `passed unanalysed, as a body does that is over ${formatBytes(MAX_BODY_BYTES)} or of an unknown form.`,
    ),
    ...some(
      "no-cached-count",
      answered.filter(({ cachedTokens }) => cachedTokens === null),
      "had no count of cached tokens, so a miss of the server's own may be unseen.",
    ),
    ...some(
      "wait-unknown",
      answered.filter(
        ({ waitSeconds, promptSeconds }) => waitSeconds === null && promptSeconds !== null,
      ),
      "had no times from the server, so any queue counts as reading.",
    ),
    ...warnings,
  ];
}
