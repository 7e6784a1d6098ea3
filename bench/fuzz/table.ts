/** Every parser, and how one is tried. The tests and bench/fuzz.ts share this. */
import { LlamatachError } from "../../src/system/errors.ts";
import { seededRandom } from "../../src/system/random.ts";
import { CHAT } from "./chat.ts";
import { CODE } from "./code.ts";
import { COMMANDS } from "./commands.ts";
import { ENGINES } from "./engines.ts";
import { INPUTS } from "./inputs.ts";
import { INSTALL } from "./install.ts";
import { MODELS } from "./models.ts";
import { type Dice, MUTATIONS, mutated, stretch } from "./mutate.ts";
import { checkFigures, type Parser, type Parsers } from "./parser.ts";
import { PROFILES } from "./profiles.ts";
import { RUNS } from "./runs.ts";
import { SERVERS } from "./servers.ts";
import { STORES } from "./stores.ts";
import { WATCH } from "./watch.ts";

export const PARSERS: Parsers = {
  ...MODELS,
  ...ENGINES,
  ...CHAT,
  ...SERVERS,
  ...STORES,
  ...PROFILES,
  ...CODE,
  ...RUNS,
  ...COMMANDS,
  ...WATCH,
  ...INPUTS,
  ...INSTALL,
};

/** One input in this many has a very long line. */
const STRETCHED_EVERY = 101;

/** The same number always gives the same input. */
export function inputOf({ seeds, form }: Parser, turn: number): Buffer {
  const random = seededRandom(Math.imul(turn + 1, 0x9e3779b1));
  const dice: Dice = (count) => Math.floor(random() * count);
  if (turn % STRETCHED_EVERY > 0) return mutated(seeds, MUTATIONS[form], dice);
  return stretch(seeds[dice(seeds.length)] as Buffer, dice);
}

/** An error is a crash or a misread. */
export async function attempt(
  parser: Parser,
  input: Buffer,
  turn: number,
): Promise<"accepted" | "refused" | Error> {
  try {
    const figures: unknown = await parser.read(input, turn);
    checkFigures(figures);
    return figures === null ? "refused" : "accepted";
  } catch (error) {
    if (error instanceof LlamatachError && error.message && error.fix) return "refused";
    return error instanceof Error ? error : new Error(String(error));
  }
}
