import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { llamatach } from "../cli/llamatach.ts";
import { storedRun } from "../runs/stored.ts";
import { tempFolder } from "../support/folders.ts";
import { addProgram, program } from "../support/programs.ts";

export const REPO = "team/results";

/** Settings that would leak into a commit, change its bytes or stop it. */
const GIT_CONFIG = `[user]\nname = Grace Hopper\nemail = grace@navy.example\n[commit]\ngpgsign = true
[push]\ngpgsign = true\n[core]\nautocrlf = true\n[clone]\ndefaultRemoteName = theirs\n`;

/**
 * A user with real git, and a stand-in for gh that serves local bare repositories. The real gh is not
 * on their PATH, and git may use no protocol but file.
 */
export function hub(context, { hasGh = true, ...facts } = {}) {
  const [folder, bin, home, cwd] = [tempFolder(), tempFolder(), tempFolder(), tempFolder()];
  const [realGit, realGh] = [program(context, "git"), program(context, "gh")];
  addProgram(bin, "git", realGit);
  if (hasGh)
    addProgram(bin, "gh", process.execPath, fileURLToPath(new URL("gh.mjs", import.meta.url)));
  writeFileSync(join(home, ".gitconfig"), GIT_CONFIG);

  const stateFile = join(folder, "state.json");
  const state = () => JSON.parse(readFileSync(stateFile, "utf8"));
  const set = (changes) =>
    writeFileSync(stateFile, JSON.stringify({ ...(existsSync(stateFile) && state()), ...changes }));
  set({
    permission: "WRITE",
    failing: [],
    answerLost: [],
    calls: [],
    pulls: [],
    gists: [],
    ...facts,
  });
  context.onTestFinished(() => expectRealFlags(realGh, state().calls));

  const identity = ["-c", "user.name=Maintainer", "-c", "user.email=m@example.org"];
  const git = (repo, ...args) =>
    execFileSync(realGit, ["-C", join(folder, repo), ...identity, ...args], {
      encoding: "utf8",
      env: { PATH: bin },
    });
  const commit = (path, text) => {
    mkdirSync(dirname(join(folder, "work", path)), { recursive: true });
    writeFileSync(join(folder, "work", path), text);
    git("work", "add", "-A");
    git("work", "commit", "-qm", "Add a file");
    git("work", "push", "-q", join(folder, REPO), "trunk");
  };
  git(".", "init", "-q", "--bare", "-b", "trunk", REPO);
  git(REPO, "config", "uploadpack.allowFilter", "true");
  git(".", "init", "-q", "-b", "trunk", "work");
  commit("README.md", "Results\n");

  const env = {
    PATH: bin,
    HOME: home,
    XDG_CONFIG_HOME: home,
    HUB: folder,
    GIT_ALLOW_PROTOCOL: "file",
    TZ: "Asia/Tokyo",
    USER: "grace",
  };
  /** Each call has a LLAMATACH_HOME that has never sent anything. */
  const fresh = (more = {}) => llamatach({ ...env, ...more }, cwd);
  return { folder, cwd, env, state, set, git, commit, fresh };
}

/** The file of a real tune, as if grace had made it on a GPU. */
export function runFile(change = () => {}) {
  const run = JSON.parse(
    JSON.stringify(storedRun("tune-command")).replaceAll('"/', '"/home/grace/'),
  );
  run.engines[0].devices = [
    { name: "CUDA0", description: "NVIDIA GeForce RTX 4070", memoryBytes: 1, freeBytes: 1 },
  ];
  for (const { settings } of [run.winner, run.standard]) settings.ngl = 9;
  change(run);
  const path = join(tempFolder(), "run.json");
  writeFileSync(path, JSON.stringify(run));
  return path;
}

const helps = new Map();

/** The real gh is only ever asked for its help. */
function expectRealFlags(gh, calls) {
  for (const args of calls) {
    const command = args.slice(0, args[0] === "api" ? 1 : 2);
    const name = command.join(" ");
    const env = { HOME: tempFolder(), GH_NO_UPDATE_NOTIFIER: "1" };
    if (!helps.has(name))
      helps.set(name, execFileSync(gh, [...command, "--help"], { encoding: "utf8", env }));
    expect(helps.get(name)).toMatch(new RegExp(`^USAGE\\n +gh ${name} `, "m"));
    // Each flag that we use takes a value, which the help names after one space.
    for (const flag of args.filter((word) => word.startsWith("-")))
      expect(helps.get(name)).toMatch(new RegExp(`^ +(-\\w, )?${flag} \\S`, "m"));
  }
}
