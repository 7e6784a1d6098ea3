/** A line for each request as it ends, on stderr. */
import type { WatchedRequest } from "../../../measure/load/watched.ts";
import { printable, WIDTH, wrap } from "../../../report/layout.ts";
import { truncate } from "../../../report/width.ts";
import { speed, warningLines } from "../../../report/wording.ts";
import { hideSecretsInText } from "../../../system/secrets.ts";
import { formatDuration, MIB } from "../../../system/units.ts";
import { grouped, wholePercent } from "../../../system/wording.ts";
import { type Io, styleFor } from "../../../terminal/io.ts";
import type { WatchRun } from "../kind.ts";
import type { WatchEvent } from "../watch.ts";
import { adviceFor, placeText } from "./causes.ts";
import { costOf } from "./summary.ts";

const COLUMNS = ["#", "Conversation", "Prompt", "Cached", "Read", "Wait", "Read time", "Gen t/s"];
const WIDTHS = [4, 13, 9, 8, 8, 10, 11, 9, 8];
/** The heading comes again before it would leave a small terminal. */
const LINES_PER_HEADING = 20;
const INDENT = "       ";

/** The last column is there only where the server drafts. */
export function headingOf(drafts: boolean): string[] {
  return drafts ? [...COLUMNS, "Drafts"] : COLUMNS;
}

export function liveView(io: Io): (event: WatchEvent) => void {
  const style = styleFor(io.stderr, io);
  const row = (cells: readonly string[]): string =>
    cells
      .map((cell, at) => ` ${cell}`.padStart(WIDTHS[at] ?? 0))
      .join("")
      .trimEnd();
  const advised = new Set<string>();
  let run: WatchRun | undefined;
  let sinceHeading = Infinity;
  let drafts = false;

  const missLines = ({ request, snippets }: Extract<WatchEvent, { type: "request" }>): string[] => {
    const { cause, rereadTokens = 0, where, failure } = request;
    const failed = failure
      ? [style.bad(`${INDENT}${failure}, after ${formatDuration(request.seconds)}`)]
      : [];
    if (cause === null) return failed;
    const { title, fix } = adviceFor(request, run?.server ?? null);
    const cost = costOf(request);
    const took = cost === null ? "" : `, ${formatDuration(cost)}`;
    const place = where ? `\nThe first change is in ${placeText(where)}.` : "";
    const text = `${cause}: ${grouped(rereadTokens)} tokens read again${took}${place}`;
    // A log would keep the user's text.
    const quoted = Object.entries((io.stderr.isTTY && snippets) || {}).map(([name, own]) =>
      truncate(`${INDENT}${name}: ${printable(hideSecretsInText(own)).replace(/\s/g, " ")}`, WIDTH),
    );
    const advice = advised.has(title) ? [] : wrap(`${title}. ${fix}`, INDENT).map(style.dim);
    advised.add(title);
    return [...failed, ...wrap(text, INDENT).map(style.warn), ...quoted, ...advice];
  };
  const linesOf = (event: WatchEvent): string[] => {
    if (event.type === "warning") return warningLines([event.warning], style);
    if (event.type === "status") return wrap(event.message);
    if (event.type === "listening") {
      run = event.run;
      const kept = run.keptText ? "Prompts are stored with" : "No text is stored in";
      return [
        ...wrap(`Point your client at ${event.url} in place of ${run.url}.`).map(style.bold),
        ...wrap(`Ctrl-C ends the watch. ${kept} run ${run.id}.`).map(style.dim),
        "",
      ];
    }
    if (event.type !== "request") return [];
    if (event.request.drafts && !drafts) [drafts, sinceHeading] = [true, Infinity];
    const heading = sinceHeading >= LINES_PER_HEADING ? [style.dim(row(headingOf(drafts)))] : [];
    const lines = [row(cellsOf(event.request, event.number)), ...missLines(event)];
    sinceHeading = (heading.length > 0 ? 0 : sinceHeading) + lines.length;
    return [...heading, ...lines];
  };
  return (event) => {
    // A reader that has stopped must not fill the memory.
    if (((io.stderr as { writableLength?: number }).writableLength ?? 0) > MIB) return;
    io.stderr.write(
      linesOf(event)
        .map((line) => `${line}\n`)
        .join(""),
    );
  };
}

/** `?` is unknown, and `~` marks an estimate. */
export function cellsOf(request: WatchedRequest, number: number): string[] {
  const { conversation, promptTokens, estimatedPromptTokens, cachedTokens, outputTokens } = request;
  const { waitSeconds, promptSeconds, generationSeconds, estimatedTimes, drafts } = request;
  const tokens = (count: number | null): string => (count === null ? "?" : grouped(count));
  const about = estimatedTimes ? "~" : "";
  const time = (seconds: number | null): string =>
    seconds === null ? "?" : about + formatDuration(seconds);
  const pace = ((outputTokens ?? 0) - 1) / (generationSeconds ?? 0);
  return [
    String(number),
    String(conversation ?? "?"),
    estimatedPromptTokens === undefined
      ? tokens(promptTokens)
      : `~${grouped(estimatedPromptTokens)}`,
    tokens(cachedTokens),
    tokens(promptTokens === null || cachedTokens === null ? null : promptTokens - cachedTokens),
    time(waitSeconds),
    time(promptSeconds),
    pace > 0 && Number.isFinite(pace) ? about + speed(pace) : "?",
    drafts ? `${wholePercent(drafts.accepted / drafts.drafted)} ok` : "",
  ];
}
