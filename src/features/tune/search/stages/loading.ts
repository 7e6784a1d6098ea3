/** How the weights are loaded, and every setting whose row gives values for `--thorough`. */
import { SETTINGS, settingsWhere } from "../../../../engines/settings.ts";
import { proberFor } from "../../../../measure/instrument.ts";
import type { SearchContext } from "../context.ts";
import type { Candidate } from "../problem.ts";
import type { Change, Stage } from "./stage.ts";

/** A CPU reads a prompt about this many times as fast as it generates, and may then beat the bus. */
const CPU_PROMPT_RATIO = 5;

export const loading: Stage = {
  name: "loading",
  propose(context, { incumbent }) {
    const { engine, settings } = incumbent;
    const placer = context.placer(incumbent);
    // Weights that stay in RAM cross the bus for each prompt, and cross faster when not mapped.
    const crossesBus = placer.fullness(settings) > 0 && !placer.offloadsAll(settings);
    const unmapped = engine.facts.settings.includes("mmap") ? [{ mmap: !settings.mmap }] : [];
    // Another engine's choice not to map the file is no oversight of the user's.
    const unusual = !settings.mmap && !engine.traits.ownDefaults;
    const quick = context.problem.mode === "quick";
    const slowPrompts = incumbent.pace.pp < CPU_PROMPT_RATIO * incumbent.pace.tg;
    const { opOffload = null } = settings;
    // Without those copies, mapping costs nothing.
    const copies =
      crossesBus && opOffload !== null && (!quick || slowPrompts || !opOffload)
        ? [{ opOffload: !opOffload }]
        : [];
    if (quick) return crossesBus || unusual ? [[...unmapped, ...copies]] : [];
    // Repacking at load turns mapping off too, so only one of the two can win.
    const repacked = settings.rtr === null ? [] : [{ rtr: !settings.rtr }];
    return [[...unmapped, ...repacked, ...copies], ...fromTable(context, incumbent, "prober")];
  },
};

/** Apart from the rest, since a race with one such rival must time all of them in the server. */
export const serverLoading: Stage = {
  name: "loading",
  propose: (context, { incumbent }) => fromTable(context, incumbent, "server"),
};

function fromTable(
  context: SearchContext,
  incumbent: Candidate,
  timedBy: "prober" | "server",
): Change[][] {
  if (context.problem.mode === "quick") return [];
  const { engine, settings } = incumbent;
  const placer = context.placer(incumbent);
  const lacking = [
    placer.offloadsAll(settings) && "weights on the CPU",
    placer.fullness(settings) === 0 && "a device",
  ];
  return settingsWhere(({ thorough, needs }) => thorough && !(needs && lacking.includes(needs)))
    .filter((name) => (settings[name] ?? null) !== null)
    .map((name) => (SETTINGS[name].thorough ?? []).map((value): Change => ({ [name]: value })))
    .filter((changes) => {
      const rivals = changes.map((change) => ({ settings: { ...settings, ...change } }));
      return timedBy === (proberFor(engine, rivals) ? "prober" : "server");
    });
}
