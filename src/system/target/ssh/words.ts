/** Text for the target's /bin/sh. The login shell never sees it. */
import type { Command } from "../target.ts";

/** Defines the variable through which `word` writes a line break. */
export const LINE_BREAK = `lt_nl=$(printf '\\nx'); lt_nl=\${lt_nl%x}`;

/** One word, on one line. */
export function word(text: string): string {
  return `'${text.replaceAll("'", `'\\''`).replaceAll("\n", `'"$lt_nl"'`)}'`;
}

export function words(texts: readonly string[]): string {
  return texts.map(word).join(" ");
}

/** What a job needs to know of `command`, as variables. It is never on a command line. */
export function jobLine({ argv, env = {}, cwd = ".", startsGroups }: Command): string {
  const changes = Object.entries(env)
    .filter(([name]) => /^[a-z_]\w*$/i.test(name))
    .map(([name, value]) =>
      value === undefined ? `unset ${name}` : `export ${name}=${word(value)}`,
    );
  // A bare name would be looked for on CDPATH.
  const folder = cwd.startsWith("/") ? cwd : `./${cwd}`;
  return `lt_groups=${startsGroups ? 1 : ""}; lt_cwd=${word(folder)}; lt_env=${word(changes.join(";"))}; set -- ${words(argv)}`;
}

/** No program can be given these, and the shell would drop the byte unseen. */
export function holdsNul({ argv, env = {}, cwd }: Command): boolean {
  return [...argv, ...Object.values(env), cwd].some((text) => text?.includes("\0"));
}
