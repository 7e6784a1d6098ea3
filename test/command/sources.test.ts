import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { applyPatch } from "diff";
import fc from "fast-check";
import { quote } from "shlex";
import { beforeEach, describe, expect, test } from "vitest";
import { parseCommand, withFlag, wordsOf } from "../../src/engines/command/command.ts";
import { containerOf } from "../../src/engines/command/container.ts";
import { emit } from "../../src/features/tune/emit/emit.ts";
import { recommendation } from "../../src/features/tune/report/answer.ts";
import { withSource } from "../../src/features/tune/with-source.ts";
import { readHelpEntries } from "../../src/engines/llama/help.ts";
import { openCommand } from "../../src/features/tune/sources/open.ts";
import { editPreset, presetFlags, readPreset } from "../../src/features/tune/sources/preset.ts";
import { commandLines } from "../../src/report/shell.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";
import { storedRun } from "../runs/stored.ts";
import { build } from "../support/needs.ts";

const ENV = { SERVER_KEY: "s3cret", MODELS: "/my models", HOME: "/home/u" };
const target = { ...localTarget, env: ENV, homeFolder: ENV.HOME };
const pasted = (text) => openCommand({ command: [text] }, target, {});
const folder = tempFolder();
function config(fileName, text, name) {
  writeFileSync(join(folder, fileName), text);
  return openCommand({ config: join(folder, fileName), name }, target, {});
}
const PLAIN = ["llama-server", "--model", "a.gguf", "-c", "1024"];

/** `-t 2`, a new `-ub 256`, and no `--no-mmap`. */
function improved(argv) {
  const changes = [["threads", "-t", "2"], ["ubatch", "-ub", "256"], ["noMmap"]];
  return wordsOf(
    changes.reduce(
      (command, [name, ...words]) => withFlag(command, [name], words),
      parseCommand(argv),
    ),
  );
}
async function patched(fileName, text, name) {
  const { argv, file } = await config(fileName, text, name);
  const diff = await file.diff(improved(argv));
  expect(readFileSync(file.path, "utf8")).toBe(text);
  return diff && applyPatch(text, diff);
}

test("a file whose lines end in a carriage return alone loses no flag", async () => {
  const unit = "[Service]\rExecStart=llama-server --model a.gguf \\\r -c 1024\r";
  expect((await config("old.service", unit)).argv).toEqual(PLAIN);
});

test("an empty config, and a preset's number in quotes, are named as such", async () => {
  await expect(config("empty.yaml", "\n")).rejects.toThrow("It is empty.");
  const help = readHelpEntries("-c, --ctx-size N\n-a, --alias A\n");
  const flagsOf = (line) => presetFlags(readPreset(`[a]\n${line}\n`, undefined, "It"), help);
  expect(() => flagsOf('c = "512"')).toThrow("The value of c is in quotes");
  expect(flagsOf('a = "b"')).toEqual(["-a", '"b"']);
});

describe("a command in one string", () => {
  test.for([
    "llama-server \\\n  --model a.gguf \\  \n  -c 1024 \\",
    "\uFEFFllama-server \\\r\n  --model a.gguf \\\r\n  -c 1024\r\n",
    "llama-server ^\n  --model a.gguf ^ \r\n  -c 1024",
    "llama-server `\n  --model a.gguf `\n  -c 1024",
    "llama-server\n  --model\n  a.gguf\n  -c 1024\n",
    "llama-server \\ --model a.gguf \\ -c 1024",
    "llama-server \\ # the server\n# -t 1 \\\n  --model a.gguf `# it's small` \\\n  -c 1024",
    "```bash\n$ exec llama-server --model a.gguf -c 1024\n```",
    "me@box:~/src$ nohup llama-server --model a.gguf -c 1024 > log 2>&1 &",
    "M=a.gguf; llama-server --model $M -c ${CTX:-1024} 2>&1 | tee log",
    "ExecStart=llama-server \\\n    --model a.gguf \\\n    -c 1024",
    "$ llama-server \\\n> --model \\\n> a.gguf \\\n> -c 1024",
    "llama-server --model a.gguf -c 1024 \\\n> log",
    "llama-server\n--model\na.gguf\n-c\n1024\ncurl -s localhost",
    "llama-server `  # the server\n>> --model a.gguf ` # small\n>> -c 1024",
    "cmd: |\n  llama-server --model a.gguf\n  -c 1024",
  ])("%j is read", async (text) => {
    expect((await pasted(text)).argv).toEqual(PLAIN);
  });

  test("quotes, ~ and patterns stay as they are meant", async () => {
    const { argv } = await pasted("llama-server -m ~/a.gguf -a '#1 ~/ $x' -ot a.(1|2)#=CPU");
    expect(argv.slice(1)).toEqual([
      "-m",
      "/home/u/a.gguf",
      "-a",
      "#1 ~/ $x",
      "-ot",
      "a.(1|2)#=CPU",
    ]);
  });

  test("on Windows a backslash stays in a path", async () => {
    const text = String.raw`PS C:\llama> & ".\bin\llama-server.exe" -m "D:\new models\a.gguf" --path C:\www\ --chat-template-kwargs "{\"a\":1}"`;
    expect((await pasted(text)).argv).toEqual([
      String.raw`.\bin\llama-server.exe`,
      "-m",
      String.raw`D:\new models\a.gguf`,
      "--path",
      "C:\\www\\",
      "--chat-template-kwargs",
      '{"a":1}',
    ]);
  });

  test("a variable gives its value to the trials, and its name to the answer", async () => {
    const { argv, written } = await pasted(
      'llama-server -m "$MODELS/a.gguf" --api-key "$SERVER_KEY" --port ${PORT} -a ${MODEL_ID}',
    );
    expect(argv).toContain("/my models/a.gguf");
    const printed = (shell) => commandLines(argv, shell, Infinity, written).join();
    expect(printed("posix")).toBe(
      '  llama-server -m "$MODELS"/a.gguf --api-key "$SERVER_KEY" --port "${PORT}" -a "${MODEL_ID}"',
    );
    expect(printed("powershell")).toContain(
      '-m "${env:MODELS}/a.gguf" --api-key "${env:SERVER_KEY}"',
    );
  });

  test.for([
    ['"$NOT_SET"', '"$NOT_SET"'],
    ['"$(cat key)"', '"$LLAMA_API_KEY"'],
    ['"$1"', '"$LLAMA_API_KEY"'],
    ["'$NOT_SET'", '"$NOT_SET"'],
  ])("the key %s never becomes its own text", async ([key, shown]) => {
    const { argv, written } = await pasted(`llama-server -m a.gguf --api-key ${key}`);
    expect(commandLines(argv, "posix", Infinity, written).join()).toContain(`--api-key ${shown}`);
  });

  test.for([
    ["-t $N", /N is not set/],
    ["${common}", /common is not set/],
    ["-t $(getconf _NPROCESSORS_ONLN)", /Only running it would tell/],
    ["-a 'open", /line 1/],
    ["--api-key <TOKEN> -c 1024", /Line 1 has a <placeholder>/],
    ['--api-key "<TOKEN>"', /is a <placeholder>/],
    ["^\n --api-key <TOKEN>", /<TOKEN> on line 1/],
    ["-a x;y -c 1024", /The ; on line 1/],
    ["; -c 1024", /Line 1 starts with a flag/],
    [`-a ${"x".repeat(200_000)}`, /over 131072 characters/],
  ])("a cause is named for case %#", async ([tail, cause]) => {
    await expect(pasted(`llama-server -m a.gguf ${tail}`)).rejects.toThrow(cause);
  });

  test.for([
    ["--samplers top_k;top_p;temp -c 8192", "--samplers top_k;top_p;temp -c 8192"],
    ["-ot\nexps=CPU\n-fa\non", "-ot exps=CPU -fa on"],
    ["-a 100%ab% -m a\\ b --path %AB% -mm ~/p", "-a 100%ab% -m a b --path %AB% -mm /home/u/p"],
  ])("%j keeps every word", async ([tail, words]) => {
    expect((await pasted(`llama-server ${tail}`)).argv.slice(1).join(" ")).toBe(words);
  });

  test.for(["$SERVER_KEY", "${SERVER_KEY}"])(
    "the key %s, as a word of its own, is that variable",
    async (key) => {
      const command = ["llama-server", "-a", key, "--api-key", key];
      const { argv, written } = await openCommand({ command }, target, {});
      expect(argv.slice(2)).toEqual([key, "--api-key", "s3cret"]);
      expect(commandLines(argv, "posix", Infinity, written).join()).toContain(
        '--api-key "$SERVER_KEY"',
      );
    },
  );

  test("advice fits what was given", async () => {
    const fixOf = (text) => pasted(text).catch(({ fix }) => fix);
    expect(await fixOf("llama-server -m a ${common}")).toContain("llama-swap");
    expect(await fixOf("llama-server -m a -t $N")).toBe("Export N first.");
    expect(await fixOf("./run.sh")).toContain("--from-config ./run.sh");
  });

  test("a container's switches may stand before an option, and a command after it", async () => {
    const { argv } = await pasted(
      "docker run -dp 80:80\n-itv /m:/m\nllama:server -m a\ncurl localhost",
    );
    expect(containerOf(argv).options.map(({ words }) => words.join(" "))).toEqual([
      "-d",
      "-p 80:80",
      "-i",
      "-t",
      "-v /m:/m",
    ]);
    expect(argv.slice(-3)).toEqual(["llama:server", "-m", "a"]);
    const { text } = emit({ ...storedRun("tune-command"), serverCommand: argv }, "llama-swap");
    expect(text).toMatch(/PORT\}\n +-v \/m:\/m\n +llama:server/);
  });

  test.for([
    ["llama serve -m a", "llama", ["serve"]],
    ["docker run --rm -it -p80:80 --gpus all -v /m:/m img:server -m a", "img:server", []],
    ["podman container run --name=x -e A=b img:full --server -m a", "img:full", ["--server"]],
    ["docker run -d --entrypoint /app/llama-server img -m a", "img", []],
    ["docker run --init img /app/llama serve -m a", "img", ["/app/llama", "serve"]],
  ])("%s is taken apart", async ([text, program, subcommand]) => {
    const command = parseCommand((await pasted(text)).argv);
    expect(command).toMatchObject({ program, subcommand, options: [{ words: ["-m", "a"] }] });
    expect(wordsOf(command).join(" ")).toBe(text);
  });
});

describe("a launch script", () => {
  test("is edited where each value is kept, and is never run", async () => {
    const script = (threads, flags) => `#!/usr/bin/env bash
set -euo pipefail
touch ${folder}/ran
cd "$(dirname "$0")"
export CUDA_VISIBLE_DEVICES=1
THREADS=${threads}  # one for each core
args=(
  -m a.gguf   # the model
  -t "$THREADS"
${flags}
)
pkill llama-server || true
echo "starting llama-server -m a.gguf"
exec ./llama-server "\${args[@]}" "$@"
`;
    const text = script(1, "  --no-mmap\n  -c 1024");
    expect(await config("a.sh", text)).toMatchObject({
      directory: folder,
      variables: { CUDA_VISIBLE_DEVICES: "1" },
    });
    expect(await patched("a.sh", text)).toBe(script(2, "  -c 1024\n  -ub 256"));
    expect((await localTarget.stat([join(folder, "ran")]))[0]).toBeNull();
  });

  test("with several servers needs a name, and a value that depends on a run is refused", async () => {
    const text =
      "case $1 in\n a) T=1; llama-server -m one.gguf -t $T;;\n b) llama-server -m two.gguf -a big;;\nesac\n";
    await expect(config("b.sh", text)).rejects.toMatchObject({
      fix: expect.stringContaining("one, big"),
    });
    expect((await config("b.sh", text, "one")).argv.at(-1)).toBe("1");
    const unsure = "T=1\nif [ -f x ]; then T=8; fi\nllama-server -m a.gguf -t $T";
    await expect(config("b.sh", unsure)).rejects.toThrow(/T depends on what line 2/);
  });

  test("gives the words that bash gives", async () => {
    const text = fc.string({ unit: fc.constantFrom(..."ab \"'\\$#*=~{}".split("")), maxLength: 6 });
    const word = fc.oneof(
      text.map(quote),
      fc.constantFrom("$A", '"$A"', "x${A}y", '"${B:-d e}"', "${A:+z}", '""', '"${L[@]}"'),
    );
    await fc.assert(
      fc.asyncProperty(text, fc.array(word, { maxLength: 5 }), async (value, words) => {
        const script = (program) =>
          `set -f\nA=${quote(value)}\nL=(1 "$A")\n${program} -m ${words.join(" ")} end\n`;
        const real = execFileSync("bash", ["--norc", "-c", script("printf '%s\\0'")], {
          env: { PATH: process.env.PATH },
        });
        const { argv } = await config("c.sh", script("llama-server"));
        expect(argv.slice(1)).toEqual(String(real).split("\0").slice(0, -1));
      }),
      { seed: 1, numRuns: 150 },
    );
  });

  test("for Windows keeps its marks and its line ends", async () => {
    const batch = (flags) =>
      `@echo off\r\nrem it's fast\r\nset "M=C:\\m\\a.gguf"\r\nllama-server.exe ^\r\n  -m "%M%" ^\r\n  ${flags}\r\npause\r\n`;
    expect((await config("a.bat", batch("-t 1"))).argv[2]).toBe("C:\\m\\a.gguf");
    expect(await patched("a.bat", batch("--no-mmap ^\r\n  -t 1"))).toBe(
      batch("-t 2 ^\r\n  -ub 256"),
    );
    const shell = '$env:GGML_X = "1"\n$m = "a.gguf"\n& .\\llama-server.exe `\n -m $m `\n -t 1\n';
    expect(await config("a.ps1", shell)).toMatchObject({
      variables: { GGML_X: "1" },
      argv: [".\\llama-server.exe", "-m", "a.gguf", "-t", "1"],
    });
  });
});

test.for([
  ["a.sh", 'C=1\nrun() { llama-server -c $C "$@"; }\nC=2\nrun -m a --jinja', "-c 2 -m a --jinja"],
  ["a.sh", 'f() { local C=$1; shift; D="$*"; }\nC=1\nf 2 3\nllama-server -c $C -t $D', "-c 1 -t 3"],
  ["a.sh", 'f() { llama-server -c "${C:-1}"; }\ncase $1 in a) C=2 f;; b) C=2 f;; esac', "-c 2"],
  ["a.sh", 'set -eo pipefail -- -c 2 "$@"\nllama-server "$@" -t $2', "-c 2 -t 2"],
  ["a.sh", 'M="$1"\nllama-server -m "${M:-a}" $MORE --jinja $EXTRA_ARGS "${L[@]}"', "-m a --jinja"],
  ["a.sh", 'unset MODELS\nllama-server -m "${MODELS:-a}" < /dev/null', "-m a"],
  ["a.bat", 'if "%C%"=="" set "C=2"\nif not defined C set C=3\nllama-server -c %C%', "-c 2"],
  ["a.bat", 'set K=abc\nstart "My server" /min llama-server --api-key !K!', "--api-key abc"],
  ["a.bat", 'set A=-a "x y"\nif errorlevel 1 goto end\nllama-server %A% %*\n:end', "-a x y"],
  [
    "a.ps1",
    'param(\n[int]$C = 2, # why\n[string]$M = "a,b"\n)\nllama-server -c $C -m $M',
    "-c 2 -m a,b",
  ],
  ["a.service", `Environment='O=-a "x y"'\nExecStart=llama-server $O`, "-a x y"],
  ["a.service", "User=root\nExecStart=llama-server -m %h/a -a %u", "-m /root/a -a root"],
])("%s with %j is followed", async ([fileName, text, words]) => {
  const { argv } = await config(fileName, text);
  expect(argv.slice(1)).toEqual(words.split(/ (?!y)/));
});

test.for([
  ["a.sh", 'mapfile -t L < f\nllama-server -m a "${L[@]}"', /L depends on what line 1/],
  ["a.sh", 'L=(-c 1)\nL[1]=2\nllama-server "${L[@]}"', /L depends on what line 2/],
  ["a.sh", 'true || set -- -c 1\nllama-server -m a "$@"', /\$@ depends on what line 1/],
  ["a.sh", "C=1\nf() { true && return; C=2; }\nf\nllama-server -c $C", /C depends on what line 2/],
  ["a.sh", "C=1\n(( C *= 2 ))\nllama-server -c $C", /C depends on what line 2/],
  ["a.sh", "f() { f; }\nf", /called functions over/],
  ["a.sh", "f() { :; }\nf() { :; }", /Line 2 defines f a second time/],
  ["a.sh", 'true\neval "$X"\nllama-server -m a', /eval on line 2/],
  ["a.sh", ". ./env\nllama-server -c ${C:-1}", /C may be set by .\/env/],
  ["a.sh", "pushd a\npopd\nllama-server -m a", /folder depends on what line 2/],
  ["a.sh", "llama-server -m m/*.gguf", /Only running it/],
  ["a.sh", 'llama-server -m "$1"', /without arguments/],
  ["a.sh", "llama-server -m a -c $C", /C is not set/],
  ["a.sh", "set -u\nllama-server -m a $EXTRA_ARGS", /EXTRA_ARGS is not set/],
  ["a.sh", "llama-server -m a \\ \n -c 1", /Line 2 starts with a flag/],
  ["a.sh", "llama-server -m \\ \n a", /Line 1 has a space after/],
  ["a.bat", "llama-server -m a ^ \r\n -c 1", /Line 2 starts with a flag/],
  ["a.bat", 'set C=1\nif "%1"=="big" set C=2\nllama-server -c %C%', /C depends on what line 2/],
  ["a.bat", "set C=1\ngoto run\nset C=2\n:run\nllama-server -c %C%", /line 2 jumps/],
  ["a.bat", "if exist a cd a\nllama-server -m a", /folder depends on what line 1/],
  ["a.bat", 'start "a" /D b llama-server -m a', /\/D on line 1/],
  ["a.ps1", '$a = @("-c", "1")\nllama-server -m a @a', /@a on line 2/],
  ["a.ps1", "$C = 4 * 1024\nllama-server -c $C", /C depends on what line 1/],
  ["a.service", "ExecStart=/bin/llama-server-start", /seems to be a script/],
  ["a.service", "User=no-such\nExecStart=llama-server -m ${HOME}/a", /home of User=no-such/],
  ["a.service", "RootDirectory=/a\nExecStart=llama-server -m a", /RootDirectory on line 1/],
  ["a.container", "[Container]\nImage=a\n", /Quadlet/],
  ["a.yaml", "models:\n a:\n  cmd: >\n   llama-server -m a\n   # why\n   -c 1\n", /YAML folds/],
])("%s with %j is refused", async ([fileName, text, cause]) => {
  await expect(config(fileName, text)).rejects.toThrow(cause);
});

test("what is left out is warned of", async () => {
  const { warnings } = await config("a.sh", "llama-server -m a $EXTRA_ARGS");
  expect(warnings[0].message).toContain("$EXTRA_ARGS is not set");
  expect(
    await config("a.service", "AllowedCPUs=0-1\nCPUQuota=50%\nExecStart=llama-server -m a"),
  ).toMatchObject({
    argv: ["taskset", "-c", "0-1", "llama-server", "-m", "a"],
    warnings: [{ message: expect.stringContaining("CPUQuota=50%") }],
  });
});

test("a key that a file holds is in no part of the answer, and its folder is", async () => {
  const kept = await config("a.sh", "cd /srv\nllama-server -m a --api-key abcdef123 -t 1\n");
  const serverCommand = improved(kept.argv);
  const found = { serverCommand, alternatives: [], environment: { HF_TOKEN: "abcdef123" } };
  const run = await withSource({ ...storedRun("tune-command"), ...found }, kept);
  expect(JSON.stringify(run)).not.toContain("abcdef123");
  const answer = JSON.stringify(recommendation(run, "posix"));
  expect(answer).toContain("${LLAMA_API_KEY:?}");
  expect(answer).toContain("Start it in /srv.");
});

describe("a systemd unit", () => {
  const unit = (start) => `[Unit]
Description=llama

[Service]
Environment="M=/m/a b.gguf" GGML_X=1
Environment=MORE="-c 1024"
EnvironmentFile=-/no/such/file
WorkingDirectory=%h/llama
ExecStartPre=/bin/true
ExecStart=${start}
Restart=always
`;
  test("is read with its variables, and edited in place", async () => {
    const start = (flags) =>
      `-/opt/llama-server \\\n  -m \${M} $MORE \\\n# was 4\n  -a 100%% \\\n  ${flags}`;
    expect(await config("a.service", unit(start("-t 1")))).toMatchObject({
      argv: ["/opt/llama-server", "-m", "/m/a b.gguf", "-c", "1024", "-a", "100%", "-t", "1"],
      directory: "/home/u/llama",
      variables: { GGML_X: "1" },
    });
    expect(await patched("a.service", unit(start("--no-mmap \\\n  -t 1")))).toBe(
      unit(start("-t 2 \\\n  -ub 256")),
    );
  });

  test("a variable of flags stays, and a later flag overrides it", async () => {
    const text = (more) => `Environment="A=-t 1 -c 9"\nExecStart=llama-server $A${more}\n`;
    expect(await patched("a.service", text(""))).toBe(text(" -t 2 -ub 256"));
    expect(await patched("a.service", text(" -t 4"))).toBe(text(" -t 2 -ub 256"));
  });

  test("is read with its drop-ins, in order, and has no diff if one holds the command", async () => {
    mkdirSync(join(folder, "d.service.d"));
    const dropIn = (name, text) => writeFileSync(join(folder, "d.service.d", name), text);
    const text = "[Service]\nEnvironment=M=a\nExecStart=llama-server -m ${M}\n";
    dropIn("1.conf", "[Service]\nEnvironment=M=b");
    dropIn("3.conf.bak", "[Service]\nEnvironment=M=c");
    expect(await patched("d.service", text)).toContain("${M} -t 2");
    dropIn("2.conf", "[Service]\nExecStart=\nExecStart=llama-server -c 9 -m ${M}");
    expect((await config("d.service", text)).argv.join(" ")).toBe("llama-server -c 9 -m b");
    expect(await patched("d.service", text)).toBeNull();
  });

  test("may start a shell", async () => {
    const start = (flags) => `/bin/bash -c 'exec llama-server -m "$M" ${flags}'`;
    expect(await patched("a.service", unit(start("-t 1")))).toBe(unit(start("-t 2 -ub 256")));
  });
});

describe("llama-swap's config", () => {
  const swap = (own) => `macros:
  bin: llama-server --port \${PORT}
  common: >
    \${bin} -t 1
    --api-key \${env.SERVER_KEY}
models:
  other:
    cmd: \${common} -m b.gguf
  coder:
    aliases: [gpt-4]
    env: ["CUDA_VISIBLE_DEVICES=1"]
    cmd: |
      # it's the big one
${own}
    ttl: 60
`;
  const text = swap("      ${common}\n      --no-mmap\n      -m ${MODEL_ID}.gguf");

  test("needs a name, which may be an alias", async () => {
    await expect(config("a.yaml", text)).rejects.toMatchObject({
      fix: expect.stringContaining("other, coder"),
    });
    expect(await config("a.yaml", text, "GPT-4")).toMatchObject({
      argv: [
        "llama-server",
        "--port",
        "${PORT}",
        "-t",
        "1",
        "--api-key",
        "s3cret",
        "-m",
        "coder.gguf",
      ].toSpliced(7, 0, "--no-mmap"),
      variables: { CUDA_VISIBLE_DEVICES: "1" },
    });
  });

  test("a macro that other models share is left alone, and no key is written", async () => {
    expect(await patched("a.yaml", text, "coder")).toBe(
      swap("      ${common}\n      -m ${MODEL_ID}.gguf\n      -t 2\n      -ub 256"),
    );
    // Nothing takes back a switch, so the macro is written out.
    const more = (whole) => whole.replace("-t 1", "-t 1 --no-mmap");
    expect(await patched("a.yaml", more(swap("      ${common} -m a.gguf")), "coder")).toBe(
      more(
        swap(
          "      llama-server --port ${PORT} -t 1 --api-key ${env.SERVER_KEY} -m a.gguf -t 2 -ub 256",
        ),
      ),
    );
  });

  test("a command that cannot be edited in place gets no diff", async () => {
    const shared = "models:\n  a: &a\n    cmd: llama-server -m a.gguf\n  b:\n    <<: *a\n";
    expect(await patched("a.yaml", shared, "b")).toBeNull();
    expect(await patched("a.yaml", shared, "a")).toBeNull();
    const anchored = "models:\n  a:\n    cmd: &c llama-server -m a.gguf\n  b:\n    cmd: *c\n";
    expect(await patched("a.yaml", anchored, "a")).toBeNull();
  });

  test("a name that looks like a number stays as it is written", async () => {
    const { argv } = await config(
      "a.yaml",
      "models:\n  3.10:\n    cmd: llama-server -m ${MODEL_ID}\n",
      "3.10",
    );
    expect(argv.at(-1)).toBe("3.10");
  });

  test("macros that double again and again are refused", async () => {
    const macros = Array.from({ length: 40 }, (_, at) => `  m${at + 1}: \${m${at}} \${m${at}}`);
    const bomb = `macros:\n  m0: x\n${macros.join("\n")}\nmodels:\n  a:\n    cmd: llama-server \${m40}\n`;
    await expect(config("a.yaml", bomb)).rejects.toThrow(/expands to over/);
  });
});

test.for([
  ["a.sh", (words, pick) => `#!/bin/sh\n# keep\n${words.join(pick([" ", " \\\n  "]))} # too\n`],
  ["a.bat", (words, pick) => `rem keep\r\n${words.join(pick([" ", " ^\r\n  "]))}\r\nrem too\r\n`],
  [
    "a.service",
    (words, pick) => `[Service]\n# keep\nExecStart=${words.join(pick([" ", " \\\n\t"]))}\n# too\n`,
  ],
  [
    "a.yaml",
    (words, pick) =>
      `# keep\nmodels:\n  a:\n    cmd: ${pick(["|\n      ", ">-\n      ", ""])}${words.join(pick([" ", "\n      "]))}\n# too\n`,
  ],
])(
  "in %s, any layout gives a diff that makes the winner and keeps the comments",
  async ([fileName, write]) => {
    const options = fc.shuffledSubarray([
      "-t 1",
      "--no-mmap",
      "--jinja",
      '-a "my model"',
      "-ub 16",
      "--temp -1",
    ]);
    await fc.assert(
      fc.asyncProperty(options, fc.infiniteStream(fc.nat()), async (flags, dice) => {
        const text = write(
          ["llama-server", "-m a.gguf", ...flags],
          (all) => all[dice.next().value % all.length],
        );
        const winner = improved((await config(fileName, text)).argv);
        const edited = await patched(fileName, text);
        expect(edited).toMatch(/keep[^]*too/);
        expect((await config(fileName, edited)).argv).toEqual(winner);
      }),
      { seed: 1, numRuns: 60 },
    );
  },
);

test("a diff shows no key from the lines around it, and a huge file is refused", async () => {
  const { argv, file } = await config(
    "k.sh",
    "llama-server \\\n --api-key abcdef123 \\\n -m a.gguf \\\n -t 1\n",
  );
  expect(await file.diff(improved(argv))).toMatch(/^(?![^]*abcdef123)[^]*\+ -t 2/);
  expect(await file.diff(argv)).toBe("");
  await expect(config("big.sh", "#".repeat(2 ** 20 + 1))).rejects.toThrow(/over 1/);
});

describe("a preset", () => {
  let help;
  beforeEach((context) => {
    help = readHelpEntries(
      String(execFileSync(join(build(context, "v0.4.0"), "llama-server"), ["--help"])),
    );
  });
  const flagsOf = (text, name) => presetFlags(readPreset(text, name, "The preset"), help);

  test("takes each form of a key, and a model's own value over the shared one", () => {
    const text =
      "version = 1\n[*]\nc = 512\njinja = true\n[a] ; mine\nm = a.gguf\nctx-size=1024 # why\nLLAMA_ARG_THREADS = 1\nmmap = false\nno-kvu = true\nmlock = 0\nload-on-startup = true\n";
    expect(flagsOf(text).join(" ")).toBe(
      "--ctx-size 1024 --jinja -m a.gguf --threads 1 --no-mmap -no-kvu",
    );
    expect(flagsOf("[a]\nalias = x, y\n[b]\nt = 1", "y")).toEqual(["--alias", "x, y"]);
    expect(() => flagsOf("[a]\nturbo = 1")).toThrow(/no option turbo/);
    expect(() => flagsOf("[a]\n--threads 1")).toThrow(/Line 2/);
  });

  test("of two keys for one option, and in their order, it takes what the router does", () => {
    const text = "[a]\noverride-tensor = b=CUDA0\not = a=CPU\nthreads = 2\nt = 1\ncpu-moe = 1\n";
    expect(flagsOf(text).join(" ")).toBe("--threads 2 --cpu-moe --override-tensor b=CUDA0");
  });

  test("an edit changes that model alone", () => {
    const lines = fc.shuffledSubarray([
      "t = 1 ; keep",
      "no-mmap = true",
      "ubatch-size = 16",
      "jinja = on",
    ]);
    fc.assert(
      fc.property(lines, lines, fc.constantFrom("\n", "\r\n"), (shared, own, end) => {
        const text = ["[*]", ...shared, "[b]", "m = b.gguf", "", "[a]", "m = a.gguf", ...own].join(
          end,
        );
        const old = (flag) =>
          parseCommand(["llama-server", ...flagsOf(text, "a")]).options.find(
            ({ name }) => name === flag,
          )?.words ?? [];
        const changes = [
          { from: old("threads"), to: ["-t", "2"] },
          { from: old("ubatch"), to: ["-ub", "256"] },
          { from: old("noMmap"), to: [] },
        ].filter(({ from, to }) => from.length + to.length > 0);
        const edited = editPreset(text, readPreset(text, "a", ""), changes, help);
        const flags = flagsOf(edited, "a").join(" ");
        expect(flags).toMatch(/^(?=.*(-t|--threads) 2)(?=.*(-ub|--ubatch-size) 256)(?!.*no-mmap)/);
        expect(flagsOf(edited, "b")).toEqual(flagsOf(text, "b"));
        expect(edited.split("keep").length).toBe(text.split("keep").length);
      }),
      { seed: 1 },
    );
  });
});
