/** What users saw under a load, as tables and sentences. */
import type { Load } from "../../engines/schema.ts";
import { hasLimits } from "../../measure/load/served.ts";
import type { LoadSummary } from "../../measure/load/summary.ts";
import { usersName } from "../../runs/text-name.ts";
import { counted, flagWords, wholePercent } from "../../system/wording.ts";
import { type Block, lead, listed, note, plainTable } from "../document/document.ts";
import { figureValue } from "../figures.ts";
import { speed } from "../wording.ts";

export interface Loaded {
  /** Empty where there is only one server. */
  label: string;
  load: LoadSummary;
}

type Column = [heading: string, cell: (load: LoadSummary) => string];

export function duration(seconds: number | null | undefined): string {
  return typeof seconds === "number" ? figureValue(seconds, "seconds") : "-";
}

/** `limits` are those of the run. */
export function loadBlocks(all: readonly Loaded[], limits: Load): (Block | null)[] {
  const varies = new Set(all.map(({ load }) => usersName(load))).size > 1;
  const name = ({ label, load }: Loaded): string =>
    listed([label, (varies || !label) && usersName(load)]);
  const table = (columns: Column[]): Block | null => {
    const shown = columns.filter(([, cell]) => all.some(({ load }) => cell(load) !== "-"));
    const rows = all.map((one) => [name(one), ...shown.map(([, cell]) => cell(one.load))]);
    const heading = ["", ...shown.map(([title]) => title)];
    return shown.length > 0 ? plainTable(heading, "l".padEnd(heading.length, "r"), rows) : null;
  };
  const share = (value: number | null | undefined): string =>
    typeof value === "number" ? wholePercent(value) : "-";
  const ifLimited = (text: string): string => (hasLimits(limits) ? text : "-");
  return [
    table([
      ["Tokens/s", (load) => speed(load.outputTokensPerSecond)],
      ["Each user", (load) => speed(load.userSpeed?.median ?? null)],
      ["1st token", (load) => duration(load.firstTokenSeconds.median)],
      ["Its p90", (load) => duration(load.firstTokenSeconds.p90)],
      ["Its p99", (load) => duration(load.firstTokenSeconds.p99)],
      ["Stall", (load) => duration(load.longestStallSeconds)],
    ]),
    table([
      ["Cold 1st token", (load) => duration(load.cold?.firstTokenSeconds)],
      ["Warm 1st token", (load) => duration(load.warm?.firstTokenSeconds)],
      ["Warm cached", (load) => share(load.warm?.cachedShare)],
      [
        "Tokens read",
        (load) => (load.warm && load.promptTokens ? load.promptTokens.toFixed(0) : "-"),
      ],
    ]),
    table([
      ["Within limits", (load) => ifLimited(`${load.withinLimits} of ${load.requests}`)],
      ["Goodput, requests/s", (load) => ifLimited(String(Number(load.goodput?.toPrecision(3))))],
    ]),
    note(
      "Tokens/s is all output over the whole time. Medians: each user's (tokens - 1) / (last - first), and the wait for the first, queue included. Stall is the longest gap in any reply.",
    ),
    ...all.map((one) => lead(one.load.failed > 0 && failureText(name(one), one.load), "bad")),
  ];
}

function failureText(name: string, { failed, requests, failures = {} }: LoadSummary): string {
  const kinds = Object.entries(failures).map(([kind, count]) => `${count} ${kind}`);
  return `${name}: ${failed} of ${counted(requests, "request")} failed (${kinds.join(", ")}), so its other figures compare with nothing.`;
}

/** Such as `a first token in 2 s and 10 tokens/s each`. */
export function limitsLabel({ maxTtftSeconds, minSpeed, maxStallSeconds }: Load): string {
  const parts = [
    maxTtftSeconds && `a first token in ${maxTtftSeconds} s`,
    minSpeed && `${minSpeed} tokens/s each`,
    maxStallSeconds && `no stall over ${maxStallSeconds} s`,
  ];
  return parts.filter(Boolean).join(" and ");
}

export function meetsLimits({ requests, withinLimits }: LoadSummary): boolean {
  return withinLimits === requests;
}

/** For one server, with its numbers of users in rising order. */
export function capacityText(
  label: string,
  loads: readonly LoadSummary[],
  limits: Load,
): string | null {
  if (!hasLimits(limits) || loads.length === 0) return null;
  const firstMiss = loads.findIndex((load) => !meetsLimits(load));
  const [served, missed] = [loads.at(firstMiss < 0 ? -1 : firstMiss - 1), loads[firstMiss]];
  const subject = label || "It";
  if (firstMiss === 0 || !served)
    return `${subject} does not serve ${usersName(missed ?? limits)} with ${limitsLabel(limits)}.`;
  const beyond = missed ? `, and not ${missed.users}` : loads.length > 1 ? ", the most tried" : "";
  return `${subject} serves ${usersName(served)} with ${limitsLabel(limits)}${beyond}.`;
}

/** The flags that give this load, for these numbers of users. */
export function loadFlags(
  { rate, requests, maxTtftSeconds, minSpeed, maxStallSeconds }: Load,
  users: readonly number[],
): string[] {
  return flagWords({
    "--users": rate === undefined ? [...new Set(users)].join(",") : undefined,
    "--rate": rate,
    "--requests": requests,
    "--max-ttft": maxTtftSeconds,
    "--min-speed": minSpeed,
    "--max-stall": maxStallSeconds,
  });
}
