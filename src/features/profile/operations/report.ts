/** A profile by operation, for the terminal and for a page. */
import { formatTime } from "../../../system/units.ts";
import {
  type Block,
  detail,
  type Document,
  fieldList,
  lead,
  listed,
  note,
  type Section,
  section,
  type Table,
  warningList,
} from "../../../report/document/document.ts";
import { studyDocument } from "../../../report/sections/identity.ts";
import { settingsTable } from "../../../report/settings.ts";
import { counted, grouped, percent, wholePercent } from "../../../system/wording.ts";
import { PHASE_LABELS } from "../report/wording.ts";
import { cellsOf, layerMap } from "./map.ts";
import {
  type Graphs,
  isHost,
  type Operation,
  OPERATION_VIEWS,
  type OperationView,
  PARTS,
  type Part,
} from "./schema.ts";
import { type OperationsRun, withView } from "./views.ts";

type Phase = Graphs["phases"][number];

const ROWS = { screen: 5, page: { op: 20, tensor: 15, layer: 10 } } as const;
export const VIEW_LABELS = { op: "operation", tensor: "tensor", layer: "layer" } as const;

export function operationsAnswer(
  run: OperationsRun,
  { top = ROWS.screen, written = [] }: { top?: number | undefined; written?: readonly string[] },
): Section[] {
  const blocks = [
    headline(run),
    partTable(run),
    ...shownPhases(run).map((phase) => operationTable(run, phase, top, false)),
    warningList(run.warnings),
    fieldList([...methodFields(run), ["Wrote", written.join(", ")], ["Run", run.id]]),
  ];
  return [section(null, blocks)];
}

export function operationsDocument(run: OperationsRun): Document {
  const phases = shownPhases(run);
  const parts = Object.keys(PARTS) as Part[];
  const shares: Block = {
    type: "shares",
    title: "Parts of the model",
    caption:
      "Outside operations are sampling, building each graph and starting its threads. Pauses are what single calls took beyond their usual time.",
    axisLabel: "Share of the phase's time",
    classes: parts.map((part) => ({ label: PARTS[part] })),
    rows: phases.map(({ phase }) => ({
      label: PHASE_LABELS[phase],
      shares: parts.map(
        (part) => run.parts.find((one) => one.name === part && one.phase === phase)?.share ?? 0,
      ),
    })),
  };
  const maps = phases.map(({ phase, tokens }) => {
    const nodes = run.graphs.nodes.filter((node) => node.phase === phase);
    const caption =
      "The time of each operation in each layer, for one token. Point at a cell for its value.";
    return layerMap(PHASE_LABELS[phase], caption, cellsOf(nodes, tokens), formatTime);
  });
  const viewSection = (by: OperationView): Section => {
    const view = withView(run, by, run.phases);
    const tables = phases.map((phase) => operationTable(view, phase, ROWS.page[by], true));
    return (by === run.by ? section : detail)(`By ${VIEW_LABELS[by]}`, tables);
  };
  const { request, engines } = run;
  return studyDocument(run, [
    section(null, [
      headline(run),
      fieldList(methodFields(run)),
      warningList(run.warnings),
      shares,
      partTable(run),
    ]),
    section("Layers by operations", maps),
    ...[...new Set([run.by, ...OPERATION_VIEWS])].map(viewSection),
    detail("Method", [
      note(
        "Times are wall time for one token. Rates count the weights of matrix products, and a multiplication and an addition as two operations. Generation is held against the limit of memory, and the prompt against that of arithmetic.",
      ),
      request?.settings &&
        settingsTable([{ heading: "Value", settings: request.settings }], engines),
    ]),
  ]);
}

export function giga(value: number): string {
  return value >= 99.95e9 ? grouped(value / 1e9) : (value / 1e9).toFixed(value >= 1e9 ? 1 : 2);
}

function shownPhases({ graphs, phases }: OperationsRun): Phase[] {
  return graphs.phases.filter(({ phase }) => phases?.includes(phase) ?? true);
}

function headline(run: OperationsRun): Block | null {
  const phase = shownPhases(run).at(-1)?.phase;
  const first = run.operations.find((one) => one.phase === phase);
  const whole = phase === "prompt" ? "the prompt" : phase;
  return lead(first && `The most time goes to ${first.name}: ${percent(first.share)} of ${whole}.`);
}

/** Parts with under a thousandth of each phase are left out. */
function partTable(run: OperationsRun): Table {
  const phases = shownPhases(run);
  const rows = Object.entries(PARTS).flatMap(([part, label]) => {
    const own = phases.map(({ phase }) =>
      run.parts.find((one) => one.name === part && one.phase === phase),
    );
    if (own.every((one) => (one?.share ?? 0) < 0.001)) return [];
    const cells = own.flatMap((one, at) =>
      one ? [percent(one.share), formatTime(one.seconds / (phases[at]?.tokens ?? 1))] : ["-", "-"],
    );
    return { cells: [label, ...cells] };
  });
  const heading = ["Part", ...phases.flatMap(({ phase }) => [PHASE_LABELS[phase], "A token"])];
  return { type: "table", heading, align: `l${"rr".repeat(phases.length)}`, rows };
}

/** A terminal has no room for every column. An empty one is left out. */
function operationTable(
  { operations, by, graphs }: OperationsRun,
  { phase, tokens }: Phase,
  most: number,
  isPage: boolean,
): Table {
  const rows = operations.filter((one) => one.phase === phase).slice(0, most);
  const devices = new Set(
    graphs.nodes.flatMap((node) => (node.phase === phase && node.device) || []),
  );
  const showsDevice = isPage || devices.size > 1;
  const rate = (one: Operation): number | null =>
    phase === "prompt" ? one.flopsPerSecond : one.bytesPerSecond;
  type Column = [heading: string, align: string, cell: (one: Operation) => string | false | null];
  const all: Column[] = [
    [PHASE_LABELS[phase], "w", ({ name }) => name],
    ["Operation", "l", ({ op, tensor }) => isPage && by === "tensor" && tensor && op],
    ["Type", "l", ({ type }) => type],
    ["Shape", "r", ({ shape }) => (isPage || !showsDevice) && shape && shape.join("x")],
    ["Device", "l", ({ device }) => showsDevice && device],
    ["Calls", "r", ({ calls }) => isPage && grouped(calls)],
    ["A token", "r", ({ seconds }) => formatTime(seconds / tokens)],
    ["Share", "r", ({ share }) => percent(share)],
    [
      phase === "prompt" ? "Gop/s" : "GB/s",
      "r",
      (one) => rate(one) !== null && giga(rate(one) ?? 0),
    ],
    ["Limit", "r", ({ limitShare }) => limitShare !== null && wholePercent(limitShare)],
  ];
  const columns = all.filter(([, , cell]) => rows.some(cell));
  return {
    type: "table",
    heading: columns.map(([heading]) => heading),
    align: columns.map(([, align]) => align).join(""),
    rows: rows.map((one) => ({
      cells: columns.map(([, , cell]) => cell(one) || ""),
      bar: one.share,
    })),
  };
}

function tokenCount({ request }: OperationsRun, phase: Phase["phase"], tokens: number): string {
  const repeats = (phase === "prompt" && request?.promptRepeats) || 1;
  return `${repeats > 1 ? `${repeats} x ` : ""}${counted(tokens / repeats, "token")}`;
}

function methodFields(run: OperationsRun): [string, string | false | undefined][] {
  const { overhead, alone, limits } = run.graphs;
  const signed = (share: number): string => `${share < 0 ? "" : "+"}${(100 * share).toFixed(1)}%`;
  const { low = null, high = null } = overhead ?? {};
  const interval =
    low === null || high === null ? "too few for an interval" : `${signed(low)} to ${signed(high)}`;
  const devices = alone.filter((device) => device !== "BLAS");
  const known = limits.map(({ device, bytesPerSecond, ...peak }) =>
    listed([
      bytesPerSecond !== null && `${isHost(device) ? "RAM" : device} ${giga(bytesPerSecond)} GB/s`,
      peak.integerFlopsPerSecond !== null && `int8 ${giga(peak.integerFlopsPerSecond)} Gop/s`,
      peak.floatFlopsPerSecond !== null && `f32 ${giga(peak.floatFlopsPerSecond)} Gop/s`,
    ]),
  );
  return [
    ["Text", run.request?.text],
    ...shownPhases(run).map(
      ({ phase, tokens, measuredSeconds, operationSeconds }): [string, string] => [
        PHASE_LABELS[phase],
        `${tokenCount(run, phase, tokens)} in ${formatTime(measuredSeconds)}; the operations sum to ${percent(operationSeconds / measuredSeconds)} of it`,
      ],
    ),
    ["Depth", Boolean(run.request?.depth) && counted(run.request?.depth ?? 0, "token")],
    [
      "Caution",
      run.phases?.includes("prompt") === true &&
        (run.request?.promptRepeats ?? 1) < 3 &&
        "The prompt was read too seldom to tell a pause of the machine from a slow tensor.",
    ],
    ["Limits", listed(known) || "not known"],
    [
      "Overhead",
      overhead
        ? `${signed(overhead.share)} on the tokens that were timed (${interval})`
        : "not measured, which takes 12 tokens with no drafting",
    ],
    [
      "Disturbs",
      devices.length > 0 &&
        `On ${devices.join(" and ")} each operation ran alone and was waited for: none was fused or overlapped, and no CUDA graph was replayed. Short ones look longer than they are.`,
    ],
  ];
}
