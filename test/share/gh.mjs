/** Stands in for gh. GitHub is the folder in HUB: bare repositories, and state.json for the rest. */
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

const hub = process.env.HUB;
const args = process.argv.slice(2);
const state = JSON.parse(readFileSync(join(hub, "state.json"), "utf8"));
const flag = (name) => args[args.indexOf(name) + 1];
const git = (...words) => execFileSync("git", words, { encoding: "utf8" }).trim();
const asked = (all) =>
  Object.fromEntries(
    flag("--json")
      .split(",")
      .map((key) => [key, all[key]]),
  );

const COMMANDS = {
  "repo view"() {
    const folder = join(hub, args[2]);
    if (!existsSync(folder))
      throw new Error(`GraphQL: Could not resolve to a Repository with the name '${args[2]}'.`);
    const name = git("-C", folder, "branch", "--list", "trunk", "--format=%(refname:short)");
    return asked({
      url: `file://${folder}`,
      viewerPermission: state.permission,
      defaultBranchRef: { name },
    });
  },
  "api forks"() {
    // GitHub renames a fork whose name is taken.
    const fork = join(hub, "visitor/results-1");
    if (!existsSync(fork))
      git("clone", "-q", "--bare", join(hub, /^repos\/(.*)\/forks$/.exec(args[3])[1]), fork);
    return { clone_url: `file://${fork}`, owner: { login: "visitor" } };
  },
  "pr list"() {
    const wanted = (pull) =>
      pull.repo === flag("--repo") && pull.head.replace(/.*:/, "") === flag("--head");
    const shown = (pull) => flag("--state") === "all" || pull.state === "OPEN";
    return state.pulls.filter(wanted).filter(shown).map(asked);
  },
  "pr create"() {
    const [repo, base, head, title] = ["--repo", "--base", "--head", "--title"].map(flag);
    const from = join(hub, head.startsWith("visitor:") ? "visitor/results-1" : repo);
    git("-C", from, "rev-parse", "--verify", head.replace(/.*:/, ""));
    const url = `https://github.invalid/${repo}/pull/${state.pulls.length + 1}`;
    state.pulls.push({ repo, base, head, title, url, state: "OPEN" });
    return url;
  },
  "api gists"() {
    const query = new URLSearchParams(args[1].split("?")[1]);
    const [size, page] = [Number(query.get("per_page")), Number(query.get("page"))];
    return state.gists.slice((page - 1) * size, page * size);
  },
  "gist create"() {
    const html_url = `https://gist.github.invalid/${state.gists.length + 1}`;
    const files = { [basename(args.at(-1))]: readFileSync(args.at(-1), "utf8") };
    state.gists.push({
      html_url,
      description: flag("--desc"),
      files,
      public: args.includes("--public"),
    });
    return html_url;
  },
};

const name =
  args[0] === "api" ? `api ${/forks$|^gists/.exec(args.at(-1))[0]}` : args.slice(0, 2).join(" ");
state.calls.push(args);
try {
  if (state.loggedOut)
    throw new Error("To get started with GitHub CLI, please run:  gh auth login");
  if (state.failing.includes(name)) throw new Error("HTTP 502: Bad Gateway");
  const answer = COMMANDS[name]();
  if (state.answerLost.includes(name)) throw new Error("unexpected EOF");
  console.log(typeof answer === "string" ? answer : JSON.stringify(answer));
} catch (error) {
  console.error(error.message);
  process.exitCode = state.loggedOut ? 4 : 1;
}
writeFileSync(join(hub, "next.json"), JSON.stringify(state));
renameSync(join(hub, "next.json"), join(hub, "state.json"));
