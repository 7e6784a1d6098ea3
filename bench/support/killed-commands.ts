/** Commands that are not resumed, run by the built CLI, and what a kill may never do to each. */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type PickRun, pickKind } from "../../src/features/pick/kind.ts";
import { KINDS } from "../../src/features/runs/kind.ts";
import { watchKind } from "../../src/features/watch/kind.ts";
import { writeRandomModel } from "../../src/model/synthetic/random-model.ts";
import { parseRun } from "../../src/runs/parse.ts";
import { watchedTextIn } from "../../src/runs/watched-text.ts";
import { jsonObject } from "../../src/system/text-file.ts";
import { clearLeftovers } from "./leftovers.ts";
import { archiveName, mockReleases, standInEngine, tarOf } from "./mock-releases.ts";
import { startMock } from "./mock-server.ts";

const BIN = new URL("../../dist/cli/bin.js", import.meta.url).pathname;

export interface Scene {
  env?: Record<string, string>;
  /** The next command line. */
  words(): string[];
  /** What a user does meanwhile. It is given all that has been printed so far. */
  use?(child: ChildProcessWithoutNullStreams, stderr: () => string): Promise<void>;
  /** What is now lost or half made, after a start that printed this. */
  losses(stderr: string): string[];
  /** Each damages what the last whole start left, in its own way, to show that `losses` sees it. */
  plants: (() => void)[];
  summary(): string;
  close?(): void;
}

export class KilledCommand {
  readonly lives: { stderr: string; left: string[] }[] = [];
  readonly losses: string[] = [];
  kills = 0;
  readonly #home: string;
  readonly #scene: Scene;
  /** How long each line takes when it is left alone, as it is the first time. */
  readonly #wholeMs = new Map<string, number>();

  constructor(home: string, scene: Scene) {
    this.#home = home;
    this.#scene = scene;
  }

  /** `draw` is from 0 to 1. Late moments are favoured, since the first part is Node's start. */
  async live(signal: NodeJS.Signals | null, draw: number = 0): Promise<void> {
    const words = this.#scene.words();
    const home = { LLAMATACH_HOME: this.#home, TMPDIR: this.#home };
    const env = { ...process.env, ...home, no_proxy: "*", ...this.#scene.env };
    const [child, startMs] = [spawn(process.execPath, [BIN, ...words], { env }), performance.now()];
    let [stderr, killed] = ["", false];
    child.stdout.resume();
    child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text));
    const wholeMs = this.#wholeMs.get(String(words));
    const timer =
      signal && wholeMs
        ? setTimeout(() => (killed = child.kill(signal)), wholeMs * Math.sqrt(draw))
        : undefined;
    const [[status]] = await Promise.all([
      once(child, "close"),
      this.#scene.use?.(child, () => stderr),
    ]);
    clearTimeout(timer);
    if (killed) this.kills++;
    else if (status !== 0) throw new Error(stderr);
    else this.#wholeMs.set(String(words), performance.now() - startMs);
    this.lives.push({ stderr, left: await clearLeftovers(this.#home) });
    this.losses.push(...this.#scene.losses(stderr));
  }

  /** How many of the planted losses are not seen. */
  async unseenLosses(): Promise<number> {
    do await this.live(null);
    while (this.#scene.words().includes("install"));
    const losses = (): string[] => this.#scene.losses(this.lives.at(-1)?.stderr ?? "");
    return this.#scene.plants.filter((plant) => {
      const before = losses();
      plant();
      return losses().every((loss) => before.includes(loss));
    }).length;
  }
}

function pathsIn(folder: string): string[] {
  const names = fs.existsSync(folder) ? fs.readdirSync(folder).sort() : [];
  return names.filter((name) => !name.startsWith(".")).map((name) => join(folder, name));
}

function holds(path: string, content: string | Buffer): boolean {
  return fs.existsSync(path) && fs.readFileSync(path).equals(Buffer.from(content));
}

function halve(path: string = ""): void {
  fs.truncateSync(path, fs.statSync(path).size >> 1);
}

const ENGINE = [...standInEngine(""), { path: "libggml.so", content: randomBytes(20 << 20) }];

/** Installs when there is no engine, and removes it when there is. It must be whole, or absent. */
function engineScene(home: string, flags: string[], env: Record<string, string>): Scene {
  const installed = (): string[] => pathsIn(join(home, "engines"));
  const seen = { whole: 0, none: 0 };
  return {
    env,
    words() {
      const name = installed()[0]?.split("/").at(-1);
      return ["engine", ...(name ? ["remove", name] : ["install", ...flags])];
    },
    losses() {
      seen[installed().length > 0 ? "whole" : "none"]++;
      return installed().flatMap((folder) =>
        [...ENGINE, { path: "engine.json", content: undefined }].flatMap(({ path, content }) => {
          const file = join(folder, path);
          return (content ? holds(file, content) : fs.existsSync(file)) ? [] : file;
        }),
      );
    },
    plants: [() => halve(join(installed()[0] ?? "", "libggml.so"))],
    summary: () => `an engine ${seen.whole} times, and none ${seen.none} times`,
  };
}

async function download(home: string): Promise<Scene> {
  const mock = await mockReleases({ [archiveName()]: tarOf(ENGINE) });
  const scene = engineScene(home, [], { LLAMATACH_RELEASES_URL: mock.url });
  return { ...scene, close: () => mock.close() };
}

/** With stand-ins for git and CMake, which write temporary files and start programs as those do. */
function build(home: string): Promise<Scene> {
  const [tools, archive] = [join(home, "tools"), join(home, "tools", "built.tar.gz")];
  const scripts = {
    git: 'for last; do :; done; mkdir "$last"; echo MIT >"$last/LICENSE"',
    cmake: `touch "$TMPDIR/cc.tmp"; sleep 0.3 & wait; [ "$1" = --build ] || exit 0
      mkdir -p "$2/bin"; tar -xzf '${archive}' -C "$2/bin"`,
    "c++": "",
    make: "",
  };
  fs.mkdirSync(tools);
  fs.writeFileSync(archive, tarOf(ENGINE));
  for (const [name, script] of Object.entries(scripts)) {
    const text = `#!/bin/sh\n[ "$1" = --version ] && exec echo 3.25\n${script}\n`;
    fs.writeFileSync(join(tools, name), text, { mode: 0o755 });
  }
  const env = { PATH: tools + delimiter + process.env.PATH, CXX: "" };
  return Promise.resolve(engineScene(home, ["--build", "--backend", "cpu"], env));
}

const REQUEST = ["--prompt-tokens", "256", "--gen-tokens", "16"];

async function modelIn(home: string, quant: "f16" | "q8_0" = "q8_0"): Promise<string> {
  const path = join(home, `${quant}.gguf`);
  await writeRandomModel(path, { quant, contextLimit: 1024 });
  return path;
}

/** The user's files and every earlier run stay as they were. A new run is whole, and so is `output`. */
function storing(home: string, words: string[], output?: string): Scene {
  const files = words.filter((word) => word.endsWith(".gguf"));
  const kept = new Map(files.map((path) => [path, fs.readFileSync(path)]));
  const runs = (): string[] => pathsIn(join(home, "runs"));
  return {
    words: () => words,
    losses() {
      for (const path of runs().filter((one) => !kept.has(one))) {
        kept.set(path, fs.readFileSync(path));
        parseRun(String(kept.get(path)), KINDS);
      }
      const cut = output && !jsonObject(fs.readFileSync(output, "utf8")) ? [output] : [];
      return [
        ...cut,
        ...[...kept].flatMap(([path, content]) => (holds(path, content) ? [] : path)),
      ];
    },
    plants: [() => halve(output ?? runs()[0])],
    summary: () => `${runs().length} whole runs${output ? ", and a whole file each time" : ""}`,
  };
}

/** A killed pick may leave a reference's data, by which a later one must find the same loss. */
async function pick(home: string, engine: string): Promise<Scene> {
  const files = [await modelIn(home, "f16"), await modelIn(home)];
  const scene = storing(home, ["pick", ...files, "--engine", engine, ...REQUEST]);
  const klds = new Map<string, string>();
  const kldOf = ({ candidates }: PickRun): string =>
    String(Math.max(...candidates.map(({ kld }) => kld?.mean ?? 0)));
  return {
    ...scene,
    losses(stderr) {
      for (const path of pathsIn(join(home, "runs")).filter((one) => !klds.has(one))) {
        klds.set(path, kldOf(parseRun(fs.readFileSync(path, "utf8"), [pickKind])));
        // So that the next start writes it again.
        fs.rmSync(join(home, "cache", "references"), { recursive: true });
      }
      const [first, ...others] = new Set(klds.values());
      return [...scene.losses(stderr), ...others.map((kld) => `A loss of ${kld}, not ${first}`)];
    },
    plants: [...scene.plants, () => klds.set("another", "1")],
  };
}

/** With `--engine ollama`, this kills it as it makes and uses a private store. */
async function users(home: string, engine: string): Promise<Scene> {
  const load = ["--users", "2", "--requests", "2", "--runs", "2", "-t", "1"];
  return storing(home, ["bench", await modelIn(home), "--engine", engine, ...REQUEST, ...load]);
}

async function url(home: string): Promise<Scene> {
  const mock = await startMock(() => ({}));
  const words = ["bench", "--url", mock.url, ...REQUEST, "--requests", "2"];
  return { ...storing(home, words), close: mock.close };
}

async function operations(home: string, engine: string): Promise<Scene> {
  const [model, output] = [await modelIn(home), join(home, "timeline.json")];
  const flags = ["--engine", engine, ...REQUEST, "-t", "1", "--by", "op", "--perfetto", output];
  return storing(home, ["profile", model, ...flags], output);
}

function selfCheck(home: string, engine: string): Promise<Scene> {
  const output = join(home, "self-check.json");
  const words = ["doctor", "--self-check", "--engine", engine, "--output", output];
  return Promise.resolve(storing(home, words, output));
}

/** Every request that it has shown is in its run, and its words are in the text beside that. */
async function watch(home: string): Promise<Scene> {
  const mock = await startMock(() => ({ tokens: 4 }));
  let [before, shownInAll]: [string[], number] = [[], 0];
  const own = (): string[] =>
    pathsIn(join(home, "runs")).filter((path) => path.endsWith(".json") && !before.includes(path));
  const textOf = (run: string): string => run.replace(/json$/, "text.jsonl");
  return {
    words: () => ["watch", mock.url, "--port", "0", "--keep-text"],
    async use(child, stderr) {
      before = pathsIn(join(home, "runs"));
      for (let sent = 0; child.exitCode === null && child.signalCode === null; await sleep(10)) {
        const url = /client at (\S+)\s/.exec(stderr())?.[1];
        if (!url) continue;
        if (++sent > 60) return void child.kill("SIGINT");
        const messages = [{ role: "user", content: `Question ${sent}` }];
        const asked = { method: "POST", body: JSON.stringify({ messages, stream: true }) };
        await fetch(`${url}/v1/chat/completions`, asked)
          .then((reply) => reply.text())
          .catch(() => {});
      }
    },
    losses(stderr) {
      const shown = stderr.match(/^ *\d+ /gm)?.length ?? 0;
      shownInAll += shown;
      const [path] = own();
      if (shown === 0) return [];
      if (!path) return ["Its run is missing"];
      const { requests } = parseRun(fs.readFileSync(path, "utf8"), [watchKind]);
      const text = watchedTextIn(fs.readFileSync(textOf(path), "utf8"), Error);
      return Array.from({ length: shown }, (_, at) => {
        if (!requests[at]) return `Request ${at + 1} was shown, and is not in the run`;
        const kept = text.has(at) && text.get(at).messages[0]?.content === `Question ${at + 1}`;
        return kept || requests[at].failure ? [] : `The text of request ${at + 1} is lost`;
      }).flat();
    },
    plants: [() => halve(textOf(own()[0] ?? "")), () => halve(own()[0])],
    summary: () => `runs with ${shownInAll} requests that were shown`,
    close: mock.close,
  };
}

export const SCENES: Readonly<Record<string, (home: string, engine: string) => Promise<Scene>>> = {
  "engine-download": download,
  "engine-build": build,
  pick,
  watch,
  "bench-users": users,
  "bench-url": url,
  operations,
  "self-check": selfCheck,
};
