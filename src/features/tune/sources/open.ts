/** Finds the command that a tune is to beat: after `--`, or in the file of `--from-config`. */
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { changesBetween } from "../../../engines/command/changes.ts";
import { effectiveWords, parseCommand } from "../../../engines/command/command.ts";
import { containerOf } from "../../../engines/command/container.ts";
import { fileNameOf, isOtherServer, isServerProgram } from "../../../engines/command/programs.ts";
import { InputError, LlamatachError } from "../../../system/errors.ts";
import { hideSecretsInText } from "../../../system/secrets.ts";
import { typedWords } from "../../../system/target/command-words.ts";
import type { Target } from "../../../system/target/target.ts";
import { readText } from "../../../system/text-file.ts";
import { installedServer } from "../installed-server.ts";
import type { ServerSubject, TuneOptions } from "../options.ts";
import { editCommand } from "./edit.ts";
import { readSwapConfig } from "./llama-swap.ts";
import { formatOf } from "./format.ts";
import { readPasted } from "./pasted.ts";
import { presetOf, presetReader } from "./router.ts";
import { readScript } from "./script.ts";
import { chosen } from "./servers.ts";
import { keysOf, plainCommand, type Settled, settled, withKeyVariables } from "./settle.ts";
import {
  literal,
  MAX_COMMAND_CHARS,
  MAX_SOURCE_BYTES,
  shellQuote,
  type Source,
  type Surroundings,
  tooLong,
  unreadable,
} from "./source.ts";
import { type Files, readUnit, refuseQuadlet } from "./unit.ts";
import { readWindowsScript } from "./windows.ts";

export interface KeptCommand extends Settled {
  /** The file that holds it. `diff` gives `null` if the winner cannot be written there. */
  file: { path: string; diff(winner: readonly string[]): Promise<string | null> } | null;
}

/** One format of file. */
export interface ConfigReader {
  read(text: string): Settled | Promise<Settled>;
  edit(text: string, winner: readonly string[]): string | null | Promise<string | null>;
  /** A flag that the format leaves where the winner has none, and that changes nothing. */
  sameAsUnset?: RegExp;
}

export async function openCommand(
  subject: ServerSubject,
  target: Target,
  options: TuneOptions,
): Promise<KeptCommand> {
  const around: Surroundings = {
    env: target.env,
    home: target.homeFolder,
    folder: target.resolve("."),
    cpus: (await target.system()).allowedCpus,
    windows: target.platform === "win32",
    path: null,
  };
  const files: Files = {
    read: async (path) => (await target.readTexts([target.resolve(path)]))[0] ?? null,
    list: async (folder) => (await target.list([folder]))[0] ?? null,
  };
  const { name } = subject;
  let kept: KeptCommand;
  if ("config" in subject) {
    const { config } = subject;
    const text = await configText(config, target);
    if (formatOf(text, config) === "preset") {
      const router = plainCommand(await presetServer(config, target, options));
      return inFile(config, text, await presetReader(router, config, name, target, options));
    }
    const sourceIn = (all: string): Promise<Source> =>
      readConfig(all, { ...around, path: target.resolve(config) }, files, name);
    kept = await inFile(config, text, {
      read: async (all) => settled(await sourceIn(all)),
      edit: async (all, winner) => editCommand(all, await sourceIn(all), winner),
    });
  } else {
    const [line = "", ...more] = subject.command;
    if (line.length > MAX_COMMAND_CHARS) throw tooLong();
    const isLine = more.length === 0 && (!isServerProgram(line) || /\s-/.test(line));
    const source = isLine
      ? chosen(await readPasted(line, around, files), undefined, "The command")
      : typedSource(typedWords(target, subject.command));
    kept = { ...settled(withKeyVariables(source, around), isLine ? line : ""), file: null };
  }
  refuseWrapperScript(kept);
  if (options.engines?.length) {
    throw new InputError("bad-option", "A command names its own build.", "Leave --engine out.");
  }
  const preset = await presetOf(kept, target);
  if (preset !== undefined) {
    const text = await configText(preset, target);
    return inFile(preset, text, await presetReader(kept, preset, name, target, options));
  }
  if (name === undefined || kept.file) return kept;
  const fix =
    "Give a model, as in `llamatach tune demo`, or else -- and a llama-server command with its own -m.";
  throw new InputError("bad-usage", "Both a model and a command were given.", fix);
}

function typedSource(argv: readonly string[]): Source {
  const pieces = [{ words: argv.map(literal), span: null }];
  return { names: [], pieces, variables: {}, directory: null, warnings: [], quote: shellQuote };
}

/** A `llama-server-start` with none of the server's flags has its own, which we cannot see. */
function refuseWrapperScript({ argv, variables }: Settled): void {
  const { wrapper, program, options } = parseCommand(argv);
  const isNamedSo =
    /^llama(-server)?(\.exe)?$/i.test(fileNameOf(program)) || isOtherServer(program);
  const hasVariables = [...wrapper, ...Object.keys(variables)].some((one) =>
    one.startsWith("LLAMA_ARG_"),
  );
  if (isNamedSo || hasVariables || containerOf(argv) || options.some(({ name }) => name)) return;
  const cause = `${program} is given none of llama-server's flags, so it seems to be a script that starts one.`;
  throw unreadable(cause, `Give that script: llamatach tune --from-config ${program}`);
}

async function presetServer(path: string, target: Target, options: TuneOptions): Promise<string[]> {
  try {
    return await installedServer(target, options);
  } catch (error) {
    if (!(error instanceof LlamatachError) || options.engines?.length) throw error;
    const message = `${path} is a preset, which names no llama-server, and there is none on PATH.`;
    const fix = `Name the build with --engine, or give the router's command: llamatach tune NAME -- llama-server --models-preset ${path}`;
    throw new InputError("engine-missing", message, fix);
  }
}

/** A llama-swap config, a systemd unit or a script. */
export async function readConfig(
  text: string,
  around: Surroundings,
  files: Files,
  name?: string,
): Promise<Source> {
  const path = around.path ?? "The file";
  const format = formatOf(text, path);
  if (format === "swap") return readSwapConfig(text, around, name);
  if (format === "quadlet") refuseQuadlet();
  if (format === "other-config") {
    const fix = "For Docker Compose, give the same container as a `docker run` command after --.";
    throw unreadable(`${path} has no \`models:\`, so it is not llama-swap's config.`, fix);
  }
  const sources =
    format === "unit"
      ? await readUnit(text, around, files)
      : (format === "windows" ? readWindowsScript : readScript)(text, around);
  // The name may be that of a model in the preset which the one server reads.
  const isRouter = sources.length === 1 && /--models-preset|MODELS_PRESET/.test(text);
  return chosen(sources, isRouter ? undefined : name, path);
}

async function inFile(path: string, text: string, reader: ConfigReader): Promise<KeptCommand> {
  const kept = await reader.read(text);
  const diff = async (winner: readonly string[]): Promise<string | null> => {
    const edited = await reader.edit(text, winner);
    // A diff is shown only if the file, so changed, gives the very command that was proven.
    if (edited === null) return null;
    const left = changesBetween(
      effectiveWords((await reader.read(edited)).argv),
      effectiveWords(winner),
    );
    if (left.some(({ from, to }) => to.length > 0 || !reader.sameAsUnset?.test(from.join(" "))))
      return null;
    if (edited === text) return "";
    const patch = (context: number): string =>
      createTwoFilesPatch(path, path, text, edited, undefined, undefined, {
        context,
        headerOptions: FILE_HEADERS_ONLY,
      });
    // A line that need not be shown may hold any key, and one that must be shown the server's.
    const shown = hideSecretsInText(patch(3)) === patch(3) ? [patch(3), patch(0)] : [patch(0)];
    return shown.find((one) => !keysOf(kept).some((key) => one.includes(key))) ?? null;
  };
  const safely = (winner: readonly string[]): Promise<string | null> =>
    diff(winner).catch((error: unknown) =>
      error instanceof InputError ? null : Promise.reject(error),
    );
  return { ...kept, file: { path, diff: safely } };
}

async function configText(path: string, target: Target): Promise<string> {
  const refuse = (cause: string): InputError =>
    new InputError(
      "config-unreadable",
      `${path} cannot be read. ${cause}`,
      "Check the path of the config.",
    );
  const [text] = target.remote
    ? await target.readTexts([target.resolve(path)])
    : [await readText(target.resolve(path), MAX_SOURCE_BYTES, refuse)];
  if (typeof text !== "string" || text.length > MAX_SOURCE_BYTES)
    throw refuse(`${target.remote?.name} has no such file, or it is too large.`);
  if (text.trim() === "") throw refuse("It is empty.");
  // systemd, YAML and llama-server's presets all take a carriage return alone for a line's end.
  return (text.includes("\n") ? text : text.replaceAll("\r", "\n")).replace(/^\uFEFF/, "");
}
