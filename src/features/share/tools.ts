/** Runs gh and git so that neither asks a question or touches the user's own repository. */
import { messageOf } from "../../system/errors.ts";
import { clip } from "../../report/layout.ts";
import { localTarget } from "../../system/target/local.ts";
import type { Command } from "../../system/target/target.ts";
import { RouteError } from "./routes.ts";

const TIMEOUT_MS = 180_000;
const LONGEST_CAUSE = 300;
/** `gh` exits with this when nobody is logged in. */
const NEEDS_LOGIN = 4;
const NAME = "llamatach";
const MAIL = "noreply@llamatach.invalid";

const ENV: Command["env"] = {
  // Otherwise someone who also uses GitHub Enterprise would send the run there.
  GH_HOST: "github.com",
  GH_TELEMETRY: "0",
  GH_PROMPT_DISABLED: "1",
  GH_NO_UPDATE_NOTIFIER: "1",
  GH_FORCE_TTY: undefined,
  CLICOLOR_FORCE: undefined,
  NO_COLOR: "1",
  GIT_TERMINAL_PROMPT: "0",
  // Set within a hook, where they point at the user's repository.
  GIT_DIR: undefined,
  GIT_COMMON_DIR: undefined,
  GIT_WORK_TREE: undefined,
  GIT_INDEX_FILE: undefined,
  GIT_OBJECT_DIRECTORY: undefined,
  // Otherwise a commit holds the user's name, address or host name, and time zone.
  GIT_AUTHOR_NAME: NAME,
  GIT_AUTHOR_EMAIL: MAIL,
  GIT_COMMITTER_NAME: NAME,
  GIT_COMMITTER_EMAIL: MAIL,
  GIT_AUTHOR_DATE: undefined,
  GIT_COMMITTER_DATE: undefined,
  TZ: "UTC",
};

/** git logs in as `gh` does, and runs no hook. */
const GIT_SETTINGS = [
  "credential.helper=",
  "credential.helper=!gh auth git-credential",
  "core.hooksPath=/dev/null",
].flatMap((setting) => ["-c", setting]);

export class Tools {
  /** Empty at first, and removed afterwards. Each program runs in it, or in a folder within it. */
  readonly folder: string;
  readonly signal: AbortSignal | undefined;

  constructor(folder: string, signal: AbortSignal | undefined) {
    this.folder = folder;
    this.signal = signal;
  }

  /** `command` is such as `pr create`. */
  gh(command: string, args: readonly string[], cwd: string = this.folder): Promise<string> {
    return this.#run(["gh", ...command.split(" "), ...args], `gh ${command}`, cwd);
  }

  async ghJson<T>(command: string, args: readonly string[]): Promise<T> {
    const text = await this.gh(command, args);
    try {
      return JSON.parse(text) as T;
    } catch (error) {
      throw new RouteError(`gh's answer cannot be read: ${messageOf(error)}`);
    }
  }

  git(args: readonly string[], cwd: string = this.folder): Promise<string> {
    return this.#run(["git", ...GIT_SETTINGS, ...args], `git ${args[0]}`, cwd);
  }

  async #run(argv: readonly string[], label: string, cwd: string): Promise<string> {
    const limits = { timeoutMs: TIMEOUT_MS, signal: this.signal };
    const [outcome] = await localTarget.run([{ argv, cwd, env: ENV }], limits);
    if (outcome?.code === 0) return outcome.stdout;
    const gh = argv[0] === "gh";
    if (outcome?.startError === "ENOENT")
      throw new RouteError(
        `${argv[0]} is not installed.${gh ? " Get it from https://cli.github.com." : ""}`,
      );
    if (gh && outcome?.code === NEEDS_LOGIN)
      throw new RouteError("gh is not logged in. Run `gh auth login`.");
    if (outcome?.timedOut) throw new RouteError(`\`${label}\` took over ${TIMEOUT_MS / 1000} s.`);
    const cause =
      outcome?.stderr.trim() ||
      outcome?.startError ||
      `exit status ${outcome?.code ?? outcome?.signal}`;
    throw new RouteError(`\`${label}\` failed: ${clip(cause, LONGEST_CAUSE)}`);
  }
}

/** The address that `gh` prints last, of what it has made. */
export function addressIn(output: string): string {
  return output.trim().split("\n").at(-1) ?? "";
}
