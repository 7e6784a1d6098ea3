import type { Option } from "../../../engines/command/command.ts";
import { HIDDEN } from "../../../system/secrets.ts";
import { type Draft, type Launch, surroundings, textOf } from "./launch.ts";

/** The router that reads the file sets these itself. */
const ROUTER_FLAG = /^--(host|port|api-key.*|api-prefix|ssl-.*)$/;
/** A value ends at a comment sign or a line break, loses its outer spaces, and has no quoting. */
const UNWRITABLE = /[;#\p{Cc}]|^\s|\s$/u;
const LISTS: readonly string[] = [
  "-ot",
  "--override-tensor",
  "--override-kv",
  "--lora",
  "--lora-scaled",
  "--spec-type",
];

/** For `llama-server --models-preset FILE`. The section's name is the alias. */
export function preset(launch: Launch): Draft {
  const { name, alias, options } = launch;
  const expressible = ({ spelling, words: [, value = "", ...more] }: Option): boolean =>
    /^--?[a-z][\w.-]*$/i.test(spelling) &&
    !ROUTER_FLAG.test(spelling) &&
    more.length === 0 &&
    // ik_llama.cpp's drafters cannot be joined into one list.
    !(spelling === "--spec-type" && value.includes(":")) &&
    !UNWRITABLE.test(value) &&
    !value.endsWith(HIDDEN);
  const values = new Map<string, string>();
  for (const option of options.filter((one) => one.name !== "alias" && expressible(one))) {
    const [, value = "true"] = option.words;
    const key = option.name === "model" ? "model" : option.spelling.replace(/^-+/, "");
    const earlier = LISTS.includes(option.spelling) ? values.get(key) : undefined;
    values.set(key, earlier ? `${earlier},${value}` : value);
  }
  return {
    lines: [
      "version = 1",
      "",
      `[${name}]`,
      ...[...values].map(([key, value]) => `${key} = ${value}`),
    ],
    omitted: [
      ...surroundings(launch).map((text) => `${text} (start the router with it)`),
      ...(alias !== undefined && alias !== name ? [`--alias ${alias} (ask for ${name})`] : []),
      ...options
        .filter((option) => !expressible(option))
        .map(
          (option) =>
            textOf(option) + (ROUTER_FLAG.test(option.spelling) ? " (give it to the router)" : ""),
        ),
    ],
  };
}
