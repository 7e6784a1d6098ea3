/** perf spells one event in many ways. */

export interface EventName {
  /** `cycles`, for `cycles:u`, `cpu-cycles` and `cpu_atom/cycles/P` alike. */
  name: string;
  /** The kind of core that counted it, such as `cpu_atom`. */
  core: string;
  /** Such as `u`. */
  modifiers: string;
}

const MODIFIERS = "[ukhIGHpPSDWebRX]";
const ON_CORE = new RegExp(
  String.raw`^(cpu(?:_\w+)?|armv\d\w*|apple_\w+_pmu)/([^/]+)/:?(${MODIFIERS}*)$`,
);
const MODIFIED = new RegExp(`^(.+?):(${MODIFIERS}+)$`);
const ALIASES: ReadonlyMap<string, string> = new Map([
  ["cpu-cycles", "cycles"],
  ["cpu_cycles", "cycles"],
  ["branch-instructions", "branches"],
  ["faults", "page-faults"],
  ["cs", "context-switches"],
  ["migrations", "cpu-migrations"],
]);

export function parseEventName(spelled: string): EventName {
  const [, core = "", inner = spelled, outside = ""] = ON_CORE.exec(spelled) ?? [];
  const [, modified = inner, inside = ""] = MODIFIED.exec(inner) ?? [];
  // cycles/freq=99/ and cpu/cycles,period=9/
  const name = modified.replace(/^([\w-]+)(?:\/\w+=[^/]*\/\w*|,(?:period|freq)=\d+)$/, "$1");
  return { name: ALIASES.get(name) ?? name, core, modifiers: inside + outside };
}
