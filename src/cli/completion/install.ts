import { existsSync } from "node:fs";
import { appendFile, mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { InputError, messageOf, systemCode, WorkError } from "../../system/errors.ts";
import { decodeText } from "../../system/text-file.ts";
import { shellWords } from "../../report/shell.ts";
import type { Target } from "../../system/target/target.ts";
import { completionScript, isUnedited } from "./scripts.ts";
import type { ShellName } from "./command.ts";

const PROFILE_TIMEOUT_MS = 60_000;

interface Place {
  script: string;
  /** The file that the shell reads as it starts, and the line there that loads the script. */
  startup: { path: string; line: string } | null;
}

/** Gives the files that it wrote, which are none the second time. */
export async function installCompletion(
  shell: ShellName,
  target: Target,
  signal: AbortSignal,
): Promise<{ script: string; changed: string[] }> {
  const { script, startup } = await placeFor(shell, target, signal);
  const changed: string[] = [];
  try {
    if (await writeScript(script, completionScript(shell))) changed.push(script);
    if (startup && (await addLine(startup.path, startup.line))) changed.push(startup.path);
  } catch (error) {
    if (!systemCode(error) || error instanceof InputError) throw error;
    const fix = `Have your shell load what \`llamatach --show-completion ${shell}\` prints.`;
    throw new WorkError("completion-unwritable", `Cannot install: ${messageOf(error)}`, fix);
  }
  return { script, changed };
}

async function placeFor(shell: ShellName, target: Target, signal: AbortSignal): Promise<Place> {
  const { env, homeFolder: home } = target;
  const data = env.XDG_DATA_HOME || join(home, ".local", "share");
  const sourced = (script: string, path: string): Place => {
    const [quoted] = shellWords([script], "posix");
    return { script, startup: { path, line: `if [ -f ${quoted} ]; then . ${quoted}; fi` } };
  };
  if (shell === "bash") {
    // A terminal on macOS starts a login shell, which does not read .bashrc.
    const login = target.platform === "darwin" && existsSync(join(home, ".bash_profile"));
    const script = join(data, "bash-completion", "completions", "llamatach");
    return sourced(script, join(home, login ? ".bash_profile" : ".bashrc"));
  }
  if (shell === "zsh")
    return sourced(
      join(data, "zsh", "site-functions", "_llamatach"),
      join(env.ZDOTDIR || home, ".zshrc"),
    );
  if (shell === "fish") {
    const config = env.XDG_CONFIG_HOME || join(home, ".config");
    return { script: join(config, "fish", "completions", "llamatach.fish"), startup: null };
  }
  const path = await powerShellProfile(target, signal);
  const beside = '"$PSScriptRoot/llamatach-completion.ps1"';
  return {
    script: join(dirname(path), "llamatach-completion.ps1"),
    startup: { path, line: `if (Test-Path -LiteralPath ${beside}) { . ${beside} }` },
  };
}

/** Only PowerShell knows it: the edition, OneDrive and the language all move it. */
async function powerShellProfile(target: Target, signal: AbortSignal): Promise<string> {
  const script = "[Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes($PROFILE))";
  for (const program of ["pwsh", "powershell"]) {
    const argv = [program, "-NoProfile", "-NonInteractive", "-Command", script];
    const env = { POWERSHELL_TELEMETRY_OPTOUT: "1", POWERSHELL_UPDATECHECK: "Off" };
    const [outcome] = await target.run([{ argv, env }], { timeoutMs: PROFILE_TIMEOUT_MS, signal });
    const path = outcome?.code === 0 ? Buffer.from(outcome.stdout, "base64").toString() : "";
    if (path.endsWith(".ps1")) return path;
  }
  const fix =
    "Put pwsh on PATH, or add what `llamatach --show-completion powershell` prints to your $PROFILE.";
  throw new InputError(
    "shell-missing",
    "PowerShell cannot be started, so its profile is not known.",
    fix,
  );
}

async function writeScript(path: string, script: string): Promise<boolean> {
  const old = decodeText(await bytesOf(path));
  if (old === script) return false;
  if (old.trim() !== "" && !isUnedited(old)) {
    const message = `${path} has been edited, or is not llamatach's.`;
    throw new InputError(
      "completion-edited",
      message,
      "Remove it and install again, or keep it as it is.",
    );
  }
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, script);
  return true;
}

/** Appends, in the file's own encoding and line ends, so that the rest of it stays as it is. */
async function addLine(path: string, line: string): Promise<boolean> {
  const bytes = await bytesOf(path);
  const mark = bytes.toString("hex", 0, 2);
  const old = decodeText(bytes);
  if (old.includes(line)) return false;
  // Any other shell would take a carriage return for part of the command.
  const end = path.endsWith(".ps1") && old.includes("\r\n") ? "\r\n" : "\n";
  const text = `${old === "" || old.endsWith("\n") ? "" : end}${line}${end}`;
  const added = Buffer.from(text, mark === "fffe" || mark === "feff" ? "utf16le" : "utf8");
  await mkdir(dirname(path), { recursive: true });
  await appendFile(path, mark === "feff" ? added.swap16() : added);
  return true;
}

function bytesOf(path: string): Promise<Buffer> {
  return readFile(path).catch((error: unknown) =>
    systemCode(error) === "ENOENT" ? Buffer.alloc(0) : Promise.reject(error),
  );
}
