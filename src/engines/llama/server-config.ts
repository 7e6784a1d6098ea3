/** Recent llama-servers take flags from a config.ini, which llama-bench does not read. */
import type { Warning } from "../../system/events.ts";
import type { Target } from "../../system/target/target.ts";
import { NEUTRAL } from "../command/flags.ts";

// 0.00.001.052 I using config file: /etc/llama.cpp/config.ini
const USED = /using config file: (.+)/g;
const HARMLESS = /^(version|host|port|alias)$/;

/** One for each file, named in the server's log, that may change what is measured. */
export async function configWarnings(target: Target, log: string): Promise<Warning[]> {
  const paths = [...new Set([...log.matchAll(USED)].map(([, path = ""]) => path))];
  const texts = await target.readTexts(paths);
  return paths.flatMap((path, index) => {
    const keys = keysIn(texts[index] ?? "").filter(
      (key) => !HARMLESS.test(key) && !NEUTRAL.test(`--${key}`) && !NEUTRAL.test(`-${key}`),
    );
    if (keys.length === 0) return [];
    const message = `llama-server takes ${keys.join(", ")} from ${path}, so it may not run with the settings that are shown. To tune them, move them from that file into your command.`;
    return { id: "server-config", message };
  });
}

/** Those before any section, and in `[*]` and `[default]`. The other sections are for its router. */
function keysIn(ini: string): string[] {
  const used = ini.split(/^(?=\[)/m).filter((part) => /^(?!\[)|^\[(\*|default)\]/.test(part));
  return used.flatMap((part) => part.match(/^[\w.-]+(?=[ \t]*=)/gm) ?? []);
}
