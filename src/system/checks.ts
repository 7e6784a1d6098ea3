/** Refuses options that are out of range. Messages name the CLI's flag for each option. */
import { InputError } from "./errors.ts";

/** Ten times the longest context of any model; llama.cpp counts tokens in 32 bits. */
export const MAX_TOKENS = 100_000_000;
/** A week. Node's timers overflow at 24 days. */
const MAX_SECONDS = 604_800;
const MAX_TEMPERATURE = 10;

export function badOption(flag: string, value: unknown, needed: string): InputError {
  const shown = typeof value === "number" ? String(value) : JSON.stringify(value);
  return new InputError("bad-option", `${flag} cannot be ${shown}.`, `Give ${needed}.`);
}

export function checkWhole(
  flag: string,
  value: number | undefined,
  min: number,
  max: number,
): void {
  if (value === undefined || (Number.isInteger(value) && value >= min && value <= max)) return;
  throw badOption(flag, value, `a whole number from ${min} to ${max}`);
}

export function checkChoice(
  flag: string,
  value: string | undefined,
  choices: readonly string[],
): void {
  if (value === undefined || choices.includes(value)) return;
  throw badOption(flag, value, `one of ${choices.join(", ")}`);
}

export function checkSeconds(flag: string, seconds: number | undefined): void {
  if (seconds === undefined || (seconds > 0 && seconds <= MAX_SECONDS)) return;
  throw badOption(flag, seconds, "a time above zero and within a week, such as 90s, 5m or 1h");
}

export function checkSampling(temperature: number, seed: number | undefined): void {
  checkWhole("--seed", seed, 0, 2 ** 31 - 1);
  if (temperature >= 0 && temperature <= MAX_TEMPERATURE) return;
  throw badOption("--temp", temperature, `a number from 0 to ${MAX_TEMPERATURE}`);
}

export function checkRpc(servers: readonly string[] = []): void {
  for (const server of servers) {
    const port = Number(/^\w[\w.-]*:(\d{1,5})$/.exec(server)?.[1]);
    if (!(port >= 1 && port <= 65_535)) {
      throw badOption("--rpc", server, "HOST:PORT for each server, with commas between them");
    }
  }
}

/** The options that were given, so that spreading them overrides nothing with `undefined`. */
export function given<T extends object>(options: T): { [K in keyof T]?: Exclude<T[K], undefined> } {
  const entries = Object.entries(options).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries) as { [K in keyof T]?: Exclude<T[K], undefined> };
}
