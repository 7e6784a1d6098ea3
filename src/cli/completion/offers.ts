import type { Command, Option } from "commander";
import { type Offer, pathOffers, valueOffers } from "./values.ts";
import { SHELLS } from "./command.ts";

/** What may stand for `typed` after `earlier`. The shell picks those that match. */
export async function offersFor(
  program: Command,
  earlier: readonly string[],
  typed: string,
): Promise<Offer[]> {
  if (/^--(install|show)-completion$/.test(earlier[0] ?? ""))
    return earlier.length === 1 ? SHELLS.map((word) => ({ word })) : [];
  // What follows is another program's command.
  if (earlier.includes("--")) return pathOffers(typed, /./);
  const { command, waiting, position } = follow(program, earlier);
  const help = command.createHelp();
  const allOptions = program.commands.flatMap(({ options }) => options);
  if (waiting) return valueOffers(waiting, typed, allOptions);

  const [, flag = "", value = ""] = /^(--[^=]+)=(.*)$/s.exec(typed) ?? [];
  const joined = optionNamed(command, flag);
  if (joined) {
    const offers = await valueOffers(joined, value, allOptions);
    return offers.map((offer) => ({ ...offer, word: `${flag}=${offer.word}` }));
  }
  if (typed.startsWith("-")) {
    const options = help.visibleOptions(command);
    return options.map(({ long, short, description }) => ({
      word: long ?? short ?? "",
      meaning: description,
    }));
  }
  const commands = position === 0 ? help.visibleCommands(command) : [];
  const declared = command.registeredArguments;
  const next = declared[position] ?? declared.find(({ variadic }) => variadic);
  const argument = next?.description.startsWith("the same") ? declared[position - 1] : next;
  return [
    ...commands.map((one) => ({ word: one.name(), meaning: one.description() })),
    ...(argument ? await valueOffers(argument, typed, allOptions) : []),
  ];
}

/** The command that the words reach, the flag that still lacks its value, and the arguments given. */
function follow(
  program: Command,
  words: readonly string[],
): { command: Command; waiting: Option | undefined; position: number } {
  let command = program;
  let waiting: Option | undefined;
  let position = 0;
  for (const word of words) {
    const inner = command.commands.find((one) => [one.name(), ...one.aliases()].includes(word));
    if (waiting) waiting = undefined;
    else if (word.startsWith("-")) waiting = optionNamed(command, word);
    else if (inner && position === 0) command = inner;
    else if (word !== "help" || command.commands.length === 0) position++;
  }
  return { command, waiting, position };
}

/** Only one that takes a value. */
function optionNamed(command: Command, flag: string): Option | undefined {
  return command.options.find(
    ({ long, short, required }) => required && [long, short].includes(flag),
  );
}
