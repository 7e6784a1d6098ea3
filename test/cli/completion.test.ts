import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { SPLIT_MODES } from "../../src/engines/setting-table.ts";
import { CACHE_TYPES } from "../../src/model/model.ts";
import { EMIT_FORMATS } from "../../src/features/tune/emit/formats.ts";
import { REPORT_FORMATS } from "../../src/report/formats.ts";
import { RESULT_SORTS } from "../../src/features/results/choices.ts";
import { TEXT_WORKLOADS } from "../../src/measure/text/built-in.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { addProgram, onTerminal, program } from "../support/programs.ts";
import { BIN, llamatach } from "./llamatach.ts";

const ID = "20261225-114200-9f3a";

/** The keys that are pressed after `llamatach `, and the arguments that the shell then passes. */
const TYPED = [
  ["subm\t", "submit"],
  ["tune --min-k\t", "tune|--min-kv"],
  ["tune --emit ll\t", "tune|--emit|llama-swap"],
  ["optimize --workload=ag\t", "optimize|--workload=agent"],
  ["tune --pin ubat\t8", "tune|--pin|ubatch=8"],
  ["tune --pin ctk=q8\t", "tune|--pin|ctk=q8_0"],
  ["tune --ctx 8k de\t", "tune|--ctx|8k|demo"],
  ["bench --from 2026\t", `bench|--from|${ID}`],
  ["info my\t\t", "info|my models/it's $(x) 7b.gguf"],
  ['info "my models/it\t', "info|my models/it's $(x) 7b.gguf"],
  ["info ~/store/q\t", "info|HOME/store/qwen:4b é.GGUF"],
  ["info ~/store/qwen:\t", "info|HOME/store/qwen:4b é.GGUF"],
  ["info notes\t", "info|notes"],
  ["compare feature/\t", "compare|feature/rope"],
  ["tune --prompt-file=no\t", "tune|--prompt-file=notes.txt"],
  ["--show-completion z\t", "--show-completion|zsh"],
];

function user(...moreFolders) {
  const [home, bin, cwd] = [join(tempFolder(), "a home"), tempFolder(), tempFolder()];
  const files = [
    join(cwd, "my models", "it's $(x) 7b.gguf"),
    join(cwd, "notes.txt"),
    join(home, "store", "qwen:4b é.GGUF"),
    join(home, "store", "qwen.txt"),
    join(home, "kept", "baselines", "feature%2Frope.json"),
    join(home, "kept", "runs", `${ID}.json`),
  ];
  for (const path of files) put(path, "");
  addProgram(bin, "llamatach", process.execPath, BIN);
  const env = {
    PATH: [bin, ...moreFolders, process.env.PATH].join(delimiter),
    HOME: home,
    LLAMATACH_HOME: join(home, "kept"),
    XDG_CONFIG_HOME: undefined,
    XDG_DATA_HOME: undefined,
    ZDOTDIR: undefined,
    LANG: "C.UTF-8",
    TERM: "dumb",
    POWERSHELL_TELEMETRY_OPTOUT: "1",
    POWERSHELL_UPDATECHECK: "Off",
    DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: "1",
  };
  const { run, json } = llamatach(env, cwd);
  return { home, bin, cwd, env, run, json };
}

function put(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

async function expectInstalledOnce({ json }, shell) {
  const { changed } = await json("--install-completion", shell);
  const facts = () => changed.map((path) => [readFileSync(path), statSync(path).mtimeMs]);
  const before = facts();
  expect((await json(`--install-completion=${shell}`)).changed).toEqual([]);
  expect(facts()).toEqual(before);
  return changed;
}

function expectPassed(text, home) {
  expect(text.replaceAll(home, "HOME").trimEnd().split("\n")).toEqual(
    TYPED.map(([, passed]) => passed),
  );
}

for (const [shell, startup, settings] of [
  ["bash", ".bashrc", "PS1='> '"],
  ["zsh", ".zshrc", "PS1='> '; bindkey -e"],
  ["fish", ".config/fish/config.fish", "set fish_greeting; set fish_autosuggestion_enabled 0"],
]) {
  test(`${shell} completes what is typed on a terminal`, async (context) => {
    const person = user();
    const { home, bin, cwd, env } = person;
    put(join(home, startup), settings);
    // Or else fish reads every manual page on its first start.
    mkdirSync(join(home, ".local/share/fish/generated_completions"), { recursive: true });
    await expectInstalledOnce(person, shell);
    addProgram(
      bin,
      "passed",
      "sh",
      "-c",
      `shift; IFS='|'; printf '%s\\n' "$*" >>"$HOME/passed"`,
      "sh",
    );
    // Ctrl-A goes to the start of the line, where `passed` then takes it for its arguments.
    const keys = TYPED.map(([typed]) => `llamatach ${typed}\x01passed \r`);
    const inputs = [`${keys.join("")}exit\r`];
    const { screen } = await onTerminal(
      context,
      [program(context, shell), "-i"],
      { cwd, env },
      /[>#] /,
      inputs,
    );
    expect(readdirSync(home), screen).toContain("passed");
    expectPassed(readFileSync(join(home, "passed"), "utf8"), home);
  });
}

test("PowerShell completes, from a profile in UTF-16", async (context) => {
  const folder = build(context, "powershell", "pwsh");
  const person = user(folder);
  const { home, cwd, env } = person;
  const profile = join(home, ".config/powershell/Microsoft.PowerShell_profile.ps1");
  put(
    profile,
    Buffer.from("\uFEFF$mine = 1\r\nfunction passed { $args[1..9] -join '|' }", "utf16le"),
  );
  expect(await expectInstalledOnce(person, "pwsh")).toContain(profile);
  // TabExpansion2 is what Tab calls. After a folder, the line editor adds a slash within the quotes.
  const script = `foreach ($keys in $env:TYPED | ConvertFrom-Json) {
    $line = 'llamatach '; $cursor = $line.Length
    foreach ($key in $keys.ToCharArray()) {
      if ($key -ne "\`t") { $line = $line.Insert($cursor++, $key); continue }
      $found = try { TabExpansion2 $line $cursor } catch { $null }
      $first = $found.CompletionMatches | Select-Object -First 1
      if (-not $first) { continue }
      $line = $line.Remove($found.ReplacementIndex, $found.ReplacementLength).Insert($found.ReplacementIndex, $first.CompletionText)
      $cursor = $found.ReplacementIndex + $first.CompletionText.Length
      if ($first.ResultType -eq 'ProviderContainer') { $cursor -= $line.EndsWith("'"); $line = $line.Insert($cursor++, '/') }
    }
    Invoke-Expression "passed $line"
  }`;
  const options = { cwd, env: { ...env, TYPED: JSON.stringify(TYPED.map(([typed]) => typed)) } };
  const { stdout, stderr } = await promisify(execFile)(
    join(folder, "pwsh"),
    ["-NonInteractive", "-Command", script],
    options,
  );
  expect(stderr).toBe("");
  expectPassed(stdout, home);
});

test.for([
  ["tune --emit ", EMIT_FORMATS],
  ["tune --workload ", ["standard", ...Object.keys(TEXT_WORKLOADS), "my models/"]],
  [`doctor --workload ${ID.slice(0, 4)}`, [ID]],
  ["tune --min-kv ", CACHE_TYPES],
  ["tune --verify ", ["load", "full"]],
  ["tune --pin fa=", ["fa=on", "fa=off"]],
  ["tune --pin thr", ["threads=", "threads-batch="]],
  ["tune --pin threads=", []],
  ["tune --ctx ", []],
  ["tune --engine ", ["embedded", "ollama", "lmstudio", "mlx", "vllm", "my models/"]],
  ["bench --ctv ", CACHE_TYPES],
  ["bench --split-mode ", SPLIT_MODES],
  ["submit --format ", ["llamatach", "dyno"]],
  ["submit ", ["demo", "last", ID, "feature/rope", "my models/"]],
  ["compare last ", ["last", ID, "feature/rope", "my models/"]],
  ["bench --baseline f", ["feature/rope"]],
  ["runs remove ", [ID]],
  ["results --sort ", RESULT_SORTS],
  ["report --format ", REPORT_FORMATS],
  ["tune demo ", []],
  ["config ", ["repo"]],
  ["help tu", ["tune"]],
])("after `%s` come %j", async ([line, words]) => {
  const { env, cwd } = user();
  const { stdout } = await llamatach(
    { ...env, LLAMATACH_LINE: `llamatach ${String(line)}` },
    cwd,
  ).run("__complete", "bash");
  expect(stdout.match(/^[^\t\n]+/gm) ?? []).toEqual(words);
});

test("the shell comes from SHELL, and an unknown one or an edited script is refused", async () => {
  const { env, run, json } = user();
  const shown = await llamatach({ ...env, SHELL: "/usr/bin/fish" }).run("--show-completion");
  const { script } = await json("--install-completion", "fish");
  expect(readFileSync(script, "utf8")).toBe(shown.stdout);
  writeFileSync(script, `# mine\n${shown.stdout}`);
  expect((await run("--install-completion", "fish")).status).toBe(2);
  expect(readFileSync(script, "utf8")).toContain("# mine");
  expect(await run("--install-completion", "tcsh")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("bash, zsh"),
  });
});
