/**
 * Kills llamatach at random moments, with SIGKILL, SIGINT or SIGTERM, on tiny models. Linux only.
 * A tune is resumed until it ends. A kill comes during start-up, in the search, or just after a speed
 * is shown. Each speed that was shown must come back from the store to its last digit, as one that
 * was measured again would not. `tune-config` tunes a script's command on a file of requests.
 * The other commands, in support/killed-commands.ts, get a quarter as many kills each.
 *
 *   tsx bench/kills.ts --engine DIR [--kills 200] [--seed 1] [COMMAND...]
 */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { writeRandomModel } from "../src/model/synthetic/random-model.ts";
import type { UnfinishedTune } from "../src/features/tune/record.ts";
import { seededRandom } from "../src/system/random.ts";
import { Targets } from "./simulator/targets.ts";
import { KilledCommand, SCENES } from "./support/killed-commands.ts";
import { type Kill, KilledTune, type Life } from "./support/killed-tune.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    engine: { type: "string", default: "embedded" },
    kills: { type: "string", default: "200" },
    seed: { type: "string", default: "1" },
  },
});
const SIGNALS = ["SIGKILL", "SIGKILL", "SIGKILL", "SIGKILL", "SIGINT", "SIGTERM"] as const;
/** The longest wait from each moment. */
const WINDOW_MS = { spawn: 600, start: 1200, news: 10 } as const;

const wanted = Number(values.kills);
const random = seededRandom(Number(values.seed));
const folder = mkdtempSync(join(tmpdir(), "llamatach-kills-"));
process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
const model = join(folder, "tiny.gguf");
const template = "{% for m in messages %}{{ m.content }}\n{% endfor %}";
await writeRandomModel(model, {
  contextLimit: 1024,
  metadata: { "tokenizer.chat_template": template },
});
const [script, requests] = [join(folder, "serve.sh"), join(folder, "requests.jsonl")];
const server = resolve(values.engine).replace(/(\/llama-(bench|server))?$/, "/llama-server");
writeFileSync(script, `'${server}' -m '${model}' -c 512 -t 1\n`);
const messages = [{ role: "user", content: "Say it again. ".repeat(8) }];
writeFileSync(requests, JSON.stringify({ messages, max_tokens: 32, temperature: 0 }));
const TUNES: Readonly<Record<string, string[]>> = {
  tune: [model, "--engine", values.engine, "--prompt-tokens", "256", "--gen-tokens", "16"],
  "tune-config": ["--from-config", script, "--workload", requests, "--quick"],
};
const newTune = (args: string[]): KilledTune =>
  new KilledTune(mkdtempSync(join(folder, "home-")), [...args, "--pin", "threads=1"]);

function randomSignal(): NodeJS.Signals {
  return SIGNALS[Math.floor(random() * SIGNALS.length)] ?? "SIGKILL";
}

function randomKill(): Kill {
  const draw = random();
  const after = draw < 0.1 ? "spawn" : draw < 0.4 ? "news" : "start";
  return {
    signal: randomSignal(),
    after,
    delayMs: random() * WINDOW_MS[after],
    engine: random() < 0.2,
  };
}

/** Takes the measurements out of a killed tune's record, to show that the check sees a loss. */
async function plantedLoss(args: string[]): Promise<number> {
  const tune = newTune(args);
  const kill: Kill = { signal: "SIGKILL", after: "news", delayMs: 0, engine: false };
  await tune.live(kill);
  for (const path of tune.paths) {
    const run = JSON.parse(readFileSync(path, "utf8")) as UnfinishedTune;
    writeFileSync(path, JSON.stringify({ ...run, journal: {} }));
  }
  await tune.live(kill);
  return tune.lostTrials;
}

const targets = new Targets();
const total = <T>(items: readonly T[], count: (item: T) => number): number =>
  items.reduce((sum, item) => sum + count(item), 0);

function checkRemains(lives: readonly Pick<Life, "left" | "stderr">[]): void {
  const left = lives.flatMap((life) => life.left);
  const traces = lives.filter(({ stderr }) => /^\s+at |a bug in llamatach/m.test(stderr));
  for (const text of [...left, ...traces.map(({ stderr }) => stderr)]) console.error(text);
  targets.atMost("Processes and temporary files left", left.length, 0);
  targets.atMost("Stack traces and internal errors", traces.length, 0);
}

async function killTunes(name: string, args: string[]): Promise<void> {
  const lives: Life[] = [];
  const tunes: KilledTune[] = [];
  const kills = (): number => lives.filter(({ killed }) => killed).length;
  while (kills() < wanted) {
    const tune = newTune(args);
    tunes.push(tune);
    while (!tune.ended) {
      const life = await tune.live(kills() < wanted ? randomKill() : null);
      lives.push(life);
      if (!life.killed && !tune.ended && life.enginesKilled === 0) throw new Error(life.stderr);
    }
    console.error(`${kills()} kills, ${tunes.length} tunes`);
  }

  const failed = total(tunes, ({ runs }) => Number(runs.at(-1)?.status === "failed"));

  console.log(`${name}, killed at random`);
  targets.note("Kills of llamatach", String(kills()));
  targets.note("Kills of its engine", String(total(lives, (life) => life.enginesKilled)));
  targets.note("Tunes", `${tunes.length}, of which ${failed} failed with their engine`);
  targets.atLeast(
    "Trials announced as finished",
    total(tunes, (tune) => tune.finished.size),
    tunes.length,
  );
  targets.atMost(
    "Trials lost or measured again",
    total(tunes, (tune) => tune.lostTrials),
    0,
  );
  targets.atMost(
    "Tunes that began a second run",
    total(tunes, ({ runs }) => runs.length - 1),
    0,
  );
  checkRemains(lives);
  targets.atLeast("Losses seen where one was planted", await plantedLoss(args), 1);
}

async function killCommand(name: string, open: (typeof SCENES)[string]): Promise<void> {
  const home = mkdtempSync(join(folder, "home-"));
  const scene = await open(home, values.engine);
  const command = new KilledCommand(home, scene);
  while (command.kills < wanted / 4) await command.live(randomSignal(), random());
  for (const text of command.losses) console.error(text);
  console.log(`${name}, killed at random`);
  targets.note("Kills", `${command.kills}, in ${command.lives.length} starts`);
  targets.note("What they left", scene.summary());
  targets.atMost("Things lost or half made", command.losses.length, 0);
  checkRemains(command.lives);
  targets.atMost("Planted losses that were not seen", await command.unseenLosses(), 0);
  scene.close?.();
}

const names = Object.keys({ ...TUNES, ...SCENES });
for (const name of positionals.length > 0 ? positionals : names) {
  const [args, open] = [TUNES[name], SCENES[name]];
  if (args) await killTunes(name, args);
  else if (open) await killCommand(name, open);
  else throw new Error(`Give ${names.join(", ")}.`);
}
process.exitCode = Number(targets.missed);
