/** The server's log, against what we asked of it, what it answered and what we estimated. */
import { formatTime } from "../../../../system/units.ts";
import type { LoadReport } from "../../../../engines/engine.ts";
import { countsOf, LoggedTimings } from "../../../../engines/llama/server-timings.ts";
import { loadedMemory, spansWeights } from "../../../../engines/load-report.ts";
import type { MemoryUse } from "../../../../model/model.ts";
import { formatBytes, MIB } from "../../../../system/units.ts";
import { paperPlacer } from "../../../tune/index.ts";
import type { RecordedRequest, Recording } from "../schema.ts";
import { held, isNear, linesOf, logOf, type Outcome, type Replay, same, skipped } from "./check.ts";

const SHARE = 0.03;
/** Each part, with the bytes by which it may be off where that is more than the share. */
const PARTS: readonly [name: string, part: keyof MemoryUse, leastBytes: number][] = [
  ["weights", "weightsBytes", MIB / 2],
  ["cache", "cacheBytes", MIB / 2],
  ["compute", "computeBytes", 16 * MIB],
];
// srv    load_model: initializing slots, n_slots = 4
const SLOTS = /\bn_slots ?= ?(\d+)/;
/** The log has hundredths of a millisecond. */
const CLOCK_SECONDS = 2e-5;

type Load = Recording["loads"][number];

export function checkLogs({ loads, engine, model }: Replay): Outcome[] {
  return loads.map((load) => {
    const { name, settings, exit } = load;
    const log = logOf(load);
    const report = log.report();
    if (exit) return held(name, false, `it failed: ${log.explain(exit).failure.message}`);
    if (!report) return held(name, false, "no buffer was found in it");
    const slots = SLOTS.exec(linesOf(load).join("\n"))?.[1];
    const devices = engine.facts.devices?.map((one) => one.name);
    return same(name, {
      "flash attention": [settings.fa, report.fa],
      ...(report.mmap !== undefined && { mapped: [settings.mmap, report.mmap] }),
      slots: [settings.slots ?? engine.traits.slots, Number(slots)],
      "listed devices": [
        report.devices.length,
        report.devices.filter((one) => devices?.includes(one.name) ?? true).length,
      ],
      ...(devices?.length && {
        layers: [Math.min(settings.ngl, model(load.model).summary.layers + 1), report.ngl],
      }),
    });
  });
}

export function checkMemory(replay: Replay): Outcome[] {
  return replay.loads.flatMap((load) => {
    const report = load.exit ? null : logOf(load).report();
    return report ? checkPlaces(replay, load, report) : [];
  });
}

function checkPlaces(
  { engine, hardware, model }: Replay,
  load: Load,
  report: LoadReport,
): Outcome[] {
  const placer = paperPlacer({ engine, model: model(load.model) }, hardware, load.ctx);
  // This gives it the devices in the order, and with the free memory, that shared the layers out.
  placer.learn(load.settings, report);
  const logged = new Map(report.devices.map(({ name, use }) => [name, use]));
  const { host, devices } = placer.layout(load.settings);
  const places = [
    ...placer.deviceNames.map((name, at) => ({
      name,
      ours: devices[at],
      theirs: logged.get(name),
    })),
    { name: "RAM", ours: host, theirs: loadedMemory(report, placer.model).at(-1) },
  ];
  return places.flatMap((place) =>
    PARTS.flatMap(([name, part, leastBytes]) => {
      const [ours = 0, theirs = 0] = [place.ours?.[part], place.theirs?.[part]];
      if (ours + theirs === 0) return [];
      const title = `${load.name}: ${name} in ${place.name}`;
      const agrees = isNear(ours, theirs, SHARE, leastBytes);
      if (
        part === "weightsBytes" &&
        !agrees &&
        theirs > ours &&
        spansWeights(place.name, report.mmap)
      )
        return skipped(
          title,
          "The log gives a span of the mapped file, with all that lies between.",
        );
      const detail = `ours ${formatBytes(ours)}, the engine's ${formatBytes(theirs)}`;
      return held(title, agrees, detail);
    }),
  );
}

export function checkRequests({ loads }: Replay): Outcome[] {
  return loads.flatMap((load) => {
    const { requests = [] } = load;
    if (typeof requests === "string") return held("requests", false, requests);
    const logged = new LoggedTimings();
    for (const line of linesOf(load)) logged.add(line);
    return requests.flatMap((request, at) => checkRequest(request, logged, at));
  });
}

function checkRequest(
  { name, sent, anySlot, seconds, answer }: RecordedRequest,
  logged: LoggedTimings,
  at: number,
): Outcome[] {
  const timings = logged.at(at);
  if (!timings) return [held(`${name}: times`, false, "its timings were not found in the log")];
  const log = countsOf(timings);
  const times = ["promptSeconds", "generationSeconds"] as const;
  const [own, inLog] = [answer, log].map((one) => one.promptSeconds + one.generationSeconds) as [
    number,
    number,
  ];
  return [
    same(`${name}: tokens`, {
      prompt: [sent.promptTokens, answer.promptTokens + answer.cachedTokens],
      cached: [anySlot && answer.cachedTokens === 0 ? 0 : sent.sharedTokens, answer.cachedTokens],
      "computed in the log": [answer.promptTokens, log.promptTokens],
      output: [sent.maxTokens, answer.outputTokens],
      "output in the log": [sent.maxTokens, log.outputTokens],
    }),
    held(
      `${name}: times`,
      own > 0 &&
        own <= seconds &&
        times.every((time) => isNear(answer[time], log[time], 0, CLOCK_SECONDS)),
      `${formatTime(own, 4)} in the answer, ${formatTime(inLog, 4)} in the log, of ${formatTime(seconds, 4)} by our clock`,
    ),
  ];
}
