/** For each number of slots, the cache policy that reads least of the workload on paper. */
import { distinct } from "../../../../system/distinct.ts";
import { changedSettings } from "../../../../engines/compare-settings.ts";
import type { Load } from "../../../../engines/schema.ts";
import type { SettingName, Settings } from "../../../../engines/settings.ts";
import {
  contextToServe,
  type Slots,
  slotsOf,
  USUAL_SIMILARITY,
} from "../../../../engines/slots.ts";
import {
  type CachePolicy,
  type Overlaps,
  REUSE_TOKENS,
  tokensRead,
} from "../../../../measure/load/cache-policy.ts";
import { isConcurrent } from "../../../../measure/load/served.ts";
import { hasWindow, isRecurrent } from "../../../../model/attention.ts";
import { checkpointBytes, parkedTokenBytes } from "../../../../model/memory.ts";
import { MIB } from "../../../../system/units.ts";
import type { SearchContext } from "../context.ts";
import type { Candidate } from "../problem.ts";
import { withinReach } from "../../../../engines/own-settings.ts";

export const SERVING_SETTINGS: readonly SettingName[] = [
  "slots",
  "slotSimilarity",
  "cacheRam",
  "cacheReuse",
  "checkpoints",
  "swaFull",
];

export interface Planned {
  candidate: Candidate;
  /** Of prompts, that it would read, and that it would save on the incumbent. */
  tokens: number;
  savedTokens: number;
}

type Change = Partial<Settings>;

const MOST_SLOTS = 64;
/** For an open loop, and for one user's conversations. */
const USUAL_SLOTS = 8;
/** Of equal ones the first wins. 0 always looks in the prompt cache. */
const SIMILARITIES = [0.9, 0.8, 0.7, 0.5, 0.95, 0];
const USUAL_CHECKPOINTS = 32;
/** Each change must save this share of the tokens. One that can alter a reply must save more. */
const PRICE = { change: 0.01, reuse: 0.1 } as const;
/** Of the RAM that is spare, the rest is for the system's own caches. */
const RAM_SHARE = 0.5;

/** The plans come in the order in which they are worth a load. */
export function plansFor(
  context: SearchContext,
  incumbent: Candidate,
  overlaps: Overlaps | undefined,
  load: Load,
): { own: Planned; plans: Planned[] } {
  const { engine, settings } = incumbent;
  const { workload, pins } = context.problem;
  const isFree = (name: SettingName): boolean =>
    (engine.facts.settings.includes(name) ||
      (name === "totalCtx" && engine.traits.ownDefaults === true)) &&
    !(name in pins);
  const users = load.rate === undefined ? load.users : USUAL_SLOTS / 2;
  const read = (one: Settings): number =>
    overlaps ? tokensRead(overlaps, policyOf(context, incumbent, one), users) : 0;
  const own = { candidate: incumbent, tokens: read(settings), savedTokens: 0 };
  const placer = context.placer(incumbent);
  const slots = slotsOf(settings, engine.traits, workload.ctx);

  const plans = layouts(
    slots,
    engine.traits.slotCtx ?? workload.ctx,
    load,
    overlaps,
    isFree,
  ).flatMap((layout): Planned[] => {
    const laidOut = withinReach(engine, settings, { ...settings, ...layout });
    const options = policies(context, incumbent, laidOut, overlaps, isFree).map((change) => {
      const changes = changedSettings(laidOut, { ...laidOut, ...change });
      const price =
        changes.length * PRICE.change + (changes.includes("cacheReuse") ? PRICE.reuse : 0);
      const tokens = read({ ...laidOut, ...change });
      return {
        wanted: { ...laidOut, ...change },
        tokens,
        score: tokens * (1 + price) + changes.length,
      };
    });
    for (const { wanted, tokens } of options.sort((a, b) => a.score - b.score)) {
      const grows = changedSettings(settings, wanted).some(
        (name) => name === "slots" || name === "totalCtx" || name === "swaFull",
      );
      const placed = grows ? placer.place(wanted) : wanted;
      if (placed)
        return [
          {
            candidate: { ...incumbent, settings: placed },
            tokens,
            savedTokens: own.tokens - tokens,
          },
        ];
    }
    return [];
  });
  return { own, plans };
}

function layouts(
  now: Slots,
  slotCtx: number,
  load: Load,
  overlaps: Overlaps | undefined,
  isFree: (name: SettingName) => boolean,
): Change[] {
  const users = Math.min(MOST_SLOTS, load.rate === undefined ? load.users : USUAL_SLOTS);
  const peak = Math.max(0, ...(overlaps?.lengths ?? []));
  const layout = (count: number, unified: boolean): Change[] => {
    const fixed = !isFree("unifiedCache");
    if (fixed ? unified !== now.unified : unified && count === 1) return [];
    // A shared cache that fills fails every request.
    const needed = unified ? Math.ceil((Math.min(count, users) * peak) / 256) * 256 : 0;
    const ctx = Math.max(needed, contextToServe(now, slotCtx, { count, unified }));
    const grown = ctx > now.ctx && { totalCtx: ctx };
    if (grown && !isFree("totalCtx")) return [];
    if (count === now.count && (unified === now.unified || count === 1)) return [{ ...grown }];
    if (!isFree("slots")) return [];
    return [{ slots: count, ...(!fixed && { unifiedCache: unified || null }), ...grown }];
  };
  // A pin may keep the cache shared.
  const usual = now.unified && !isFree("unifiedCache");
  const all = isConcurrent(load)
    ? [
        layout(users, false),
        layout(users, true),
        layout(Math.ceil(users / 2), usual),
        layout(now.count, now.unified),
        layout(1, usual),
      ]
    : [[{}], ...[2, 3, 4, USUAL_SLOTS].map((count) => layout(count, usual))];
  return distinct([...all.flat(), {}]);
}

/** Every combination of the values that may help, each with the incumbent's own first. */
function policies(
  context: SearchContext,
  incumbent: Candidate,
  settings: Settings,
  overlaps: Overlaps | undefined,
  isFree: (name: SettingName) => boolean,
): Change[] {
  const { model, engine } = incumbent;
  const { count, checkpoints, parkedBytes } = slotsOf(
    settings,
    engine.traits,
    context.problem.workload.ctx,
  );
  const spareBytes = RAM_SHARE * context.placer(incumbent).spareRamBytes(settings);
  const wholeBytes =
    (overlaps?.lengths ?? []).reduce((sum, length) => sum + length, 0) *
    parkedTokenBytes(model, settings);
  const roomy =
    2 ** Math.floor(Math.log2(Math.min(spareBytes, 2 * Math.max(wholeBytes, 512 * MIB)) / MIB));
  const eachBytes = count * checkpointBytes(model, settings);
  const most = Math.min(USUAL_CHECKPOINTS, Math.floor(spareBytes / eachBytes));
  const values: [SettingName, unknown[]][] = [
    ["slotSimilarity", SIMILARITIES],
    ["cacheRam", roomy >= 1 && roomy * MIB > parkedBytes ? [roomy] : []],
    [
      "cacheReuse",
      settings.cacheReuse || isRecurrent(model) || engine.traits.least?.ubatch
        ? []
        : [REUSE_TOKENS],
    ],
    ["checkpoints", eachBytes > 0 && most > checkpoints ? [most] : []],
    ["swaFull", hasWindow(model) && !isRecurrent(model) ? [true] : []],
  ];
  return values
    .filter(([name]) => overlaps && isFree(name))
    .reduce<Change[]>(
      (all, [name, more]) =>
        all.flatMap((one) => [one, ...more.map((value) => ({ ...one, [name]: value }))]),
      [{}],
    );
}

function policyOf(
  { problem }: SearchContext,
  { engine, model }: Candidate,
  settings: Settings,
): CachePolicy {
  const { count, unified, checkpoints, parkedBytes } = slotsOf(
    settings,
    engine.traits,
    problem.workload.ctx,
  );
  const stateful = isRecurrent(model) || (hasWindow(model) && !settings.swaFull);
  const { ubatch } = settings;
  return {
    slots: count,
    unified,
    similarity: settings.slotSimilarity ?? USUAL_SIMILARITY,
    parkedTokens: parkedBytes && parkedBytes / parkedTokenBytes(model, settings),
    shifts: Boolean(settings.cacheReuse) && !stateful,
    // A window's cache has room for one micro-batch more than the window.
    rewind: stateful ? { tokens: isRecurrent(model) ? 0 : ubatch, checkpoints, ubatch } : null,
  };
}
