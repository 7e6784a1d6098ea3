import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { environmentOf, parseCommand, wordsOf } from "../../src/engines/command/command.ts";
import { readDrafting } from "../../src/engines/command/drafting.ts";
import { commandEngine } from "../../src/engines/command/engine.ts";
import { readGiven, writeSettings } from "../../src/engines/command/given.ts";
import { changedSettings, settingsKey } from "../../src/engines/compare-settings.ts";
import { fieldsOf, runsWeights } from "../../src/engines/drafting.ts";
import { draftingLabel, draftingText, parseDrafting } from "../../src/engines/drafting-text.ts";
import { serverArgs, supportedSettings } from "../../src/engines/llama/arguments.ts";
import { readServerDialect } from "../../src/engines/llama/dialect.ts";
import { llamaEngine } from "../../src/engines/llama/engine.ts";
import { spellPins } from "../../src/features/tune/search/pins.ts";
import { checkSettings, mergeSettings, settingsFor } from "../../src/measure/asked-settings.ts";
import { differingSettings, settingValue } from "../../src/report/settings.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { benchDialect, cpu, fixture, launch, readText, SETTINGS, tinyModel } from "./setup.ts";

const IK_DRAFTING = `
  -md,   --model-draft FNAME
  --spec-type SPEC[:k=v,...]
                                  types: none, draft, dflash, dspark, mtp, ngram-cache, ngram-simple, ngram-map-k, ngram-map-k4v, ngram-mod, suffix
`;
const BUILDS = ["5649", "6999", "9222", "v0.4.0", "ik"];
const model = await tinyModel();

function dialect(name) {
  const help = readText(fixture(`${name}-server-help.txt`));
  return readServerDialect(help + (name === "ik" ? IK_DRAFTING : ""));
}

function buildOf(name, path = "llama-server") {
  const [bench, server] = [benchDialect(name), dialect(name)];
  const settings = supportedSettings(bench, path ? server : null);
  const facts = { id: "/b/llama-bench", server: path, devices: [], settings };
  return { facts, hasBench: true, bench, server, rpc: [], warnings: [] };
}

const engineOf = (...args) => llamaEngine(localTarget, buildOf(...args), cpu);
const parse = (line) => parseCommand(line.split(" "));

function written(name, text, more = {}) {
  const settings = { ...SETTINGS, drafting: parseDrafting(text), ...more };
  const edited = writeSettings(parse("llama-server"), {}, settings, ["drafting"], dialect(name));
  return wordsOf(edited).slice(1).join(" ");
}

function usersEngine(name, line, outer = {}) {
  const command = parse(line);
  const env = environmentOf(command, outer);
  const given = readGiven(command, env, model, 16);
  const sizes = { ctx: 512, slots: 1, slotCtx: 512 };
  const build = buildOf(name);
  return commandEngine({ target: localTarget, build, command, env, given, cpu, ...sizes });
}

function edited(name, line, changes, outer) {
  const engine = usersEngine(name, line, outer);
  const settings = { ...engine.defaults(model), ...changes };
  return engine.serverCommand(model, launch(settings)).join(" ");
}

const FIELDS = {
  length: fc.integer({ min: 8, max: 1024 }),
  least: fc.integer({ min: 0, max: 8 }),
  match: fc.integer({ min: 1, max: 1024 }),
  confidence: fc.integer({ min: 0, max: 100 }).map((percent) => percent / 100),
  file: fc.oneof(
    fc.constantFrom("C:\\My models\\a+b,length=3.gguf", "a.gguf+ngram-mod/b.gguf", '-"x" '),
    fc.string({ minLength: 1 }),
  ),
  onCpu: fc.constant(true),
};

function anyDrafting(kinds) {
  const atMostOne = (weights) => {
    const drafters = kinds
      .filter((kind) => runsWeights({ kind }) === weights)
      .map((kind) => {
        const fields = Object.fromEntries(fieldsOf({ kind }).map((name) => [name, FIELDS[name]]));
        const requiredKeys = weights ? ["kind", "file"] : ["kind"];
        return fc.record({ kind: fc.constant(kind), ...fields }, { requiredKeys });
      });
    return drafters.length > 0
      ? fc.array(fc.oneof(...drafters), { maxLength: 1 })
      : fc.constant([]);
  };
  return fc.tuple(atMostOne(false), atMostOne(true)).map((both) => both.flat());
}

describe("spelling", () => {
  test("a build's kinds come from its server's help", () => {
    const models = (name) =>
      engineOf(name).traits.draftKinds.filter((kind) => runsWeights({ kind }));
    expect(engineOf("6999").traits.draftKinds).toEqual(["draft-simple"]);
    expect(models("9222")).toEqual(["draft-simple", "draft-mtp"]);
    expect(engineOf("v0.4.0").traits.draftKinds).toHaveLength(10);
    expect(models("ik")).toEqual(["draft-simple", "draft-mtp", "draft-dflash", "draft-dspark"]);
    expect(engineOf("v0.4.0").defaults(model).drafting).toEqual([]);
    expect(engineOf("v0.4.0", null).defaults(model).drafting).toBeNull();
  });

  test.for([
    ["5649", "draft-simple:file=d,length=4", "-md d --draft-max 4 -ngld 999"],
    ["6999", "draft-simple:file=d,confidence=0", "-md d --draft-p-min 0"],
    ["9222", "draft-simple:file=d,on-cpu", "--spec-type draft-simple -md d -ngld 0 -devd none"],
    ["v0.4.0", "ngram-simple:match=4", "--spec-type ngram-simple --spec-ngram-simple-size-n 4"],
    [
      "v0.4.0",
      "ngram-mod+draft-mtp:least=1",
      "--spec-type ngram-mod,draft-mtp --spec-draft-n-min 1",
    ],
    ["ik", "ngram-simple:length=30", "--spec-type ngram-simple:n_max=30,ngram_size_m=30"],
    ["ik", "suffix+draft-simple:file=d", "--spec-type suffix --spec-type draft -md d -ngld 999"],
  ])("%s writes %s", ([name, text, words]) => expect(written(name, text)).toBe(words));

  test("hiding the GPUs hides them from the drafter too", () => {
    expect(written("6999", "draft-simple:file=d", { cpuOnly: true })).toContain("-devd none");
  });

  test.for(BUILDS)("on %s, any value reads back, also when written over another", (name) => {
    const server = dialect(name);
    const values = anyDrafting(server.drafting.kinds);
    const property = fc.property(values, values, (first, second) => {
      const args = serverArgs("m", launch({ drafting: first }), server, true);
      const command = parseCommand(["llama-server", ...args]);
      expect(readDrafting(command, {}, server.drafting)).toEqual(first);
      const settings = { ...SETTINGS, drafting: second };
      const next = wordsOf(writeSettings(command, {}, settings, ["drafting"], server));
      expect(readDrafting(parseCommand(next), {}, server.drafting)).toEqual(second);
      expect(next.length - 1).toBe(serverArgs("m", launch(settings), server, true).length);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test("flags that the server would choose for itself are left out of a new command", () => {
    const implied = { ...SETTINGS, threads: 4, threadsBatch: 4 };
    const flags = (changes, engine = engineOf("v0.4.0")) =>
      engine
        .serverCommand(model, launch({ ...implied, ...changes }, { implied }))
        .slice(5)
        .join(" ");
    expect(flags({})).toBe("");
    expect(flags({ ubatch: 256, backendSampling: true })).toBe("-ub 256 --backend-sampling");
    expect(flags({ threads: 2 })).toBe("-t 2 -tb 4");
    expect(flags({ threadsBatch: 2 })).toBe("-tb 2");
    expect(flags({ ctk: "q8_0", ctv: "q8_0" })).toBe("-fa on -ctk q8_0 -ctv q8_0");
    expect(flags({}, engineOf("v0.4.0", null))).toBe("-fa on -b 2048 -ub 512 -t 4");
    const build = buildOf("v0.4.0");
    build.server.configured = true;
    expect(flags({}, llamaEngine(localTarget, build, cpu))).toContain("-b 2048 -ub 512 -t 4");
  });
});

describe("a user's command", () => {
  test.for([
    ["6999", "-md d --draft 5", {}, "draft-simple:file=d,length=5"],
    ["5649", "-md d", {}, "draft-simple:file=d,on-cpu"],
    ["9222", "-md d --spec-type ngram-mod", {}, "ngram-mod+draft-simple:file=d"],
    ["9222", "-md d --spec-type draft-eagle3", {}, "draft-simple:file=d"],
    ["v0.4.0", "-md d", {}, "draft-auto:file=d"],
    ["v0.4.0", "--spec-type none --spec-draft-n-max 3", {}, "off"],
    ["v0.4.0", "--spec-ngram-mod-n-min 2 --spec-default", {}, "ngram-mod"],
    ["v0.4.0", "--spec-default --spec-ngram-mod-n-min 2", {}, "ngram-mod:least=2"],
    ["v0.4.0", "--spec-default", { LLAMA_ARG_SPEC_TYPE: "draft-mtp" }, "ngram-mod+draft-mtp"],
    ["6999", "-t 1", { LLAMA_ARG_MODEL_DRAFT: "d" }, "draft-simple:file=d"],
    ["9222", "-t 1", { LLAMA_ARG_MODEL_DRAFT: "d" }, "off"],
    ["ik", "--spec-type ngram_simple:ngram_size_m=40", {}, "ngram-simple:length=16"],
    ["ik", "--spec-type mtp:heads=2,n_max=1", {}, "draft-mtp:length=1"],
  ])("on %s, %s with %o is %s", ([name, flags, env, text]) => {
    const engine = usersEngine(name, "llama-server ".concat(flags), env);
    expect(draftingLabel(engine.defaults(model).drafting)).toBe(text);
  });

  const TUNED = "-md ./d -ctkd q8_0 -td 2 -ngld 5";
  const LINE = `llama-server --spec_type ngram-map-k,draft-simple --spec-ngram-map-k-min-hits 2 ${TUNED} -t 1`;

  test("its file is absolute in the settings, and stays as typed in the command", () => {
    const { drafting } = usersEngine("v0.4.0", LINE).defaults(model);
    expect(drafting[1].file).toBe(localTarget.resolve("d"));
    expect(edited("v0.4.0", LINE, { ubatch: 256 })).toBe(`${LINE} -ub 256`);
    expect(edited("v0.4.0", LINE, { drafting: [{ ...drafting[1], length: 4 }] })).toBe(
      `llama-server --spec_type draft-simple ${TUNED} -t 1 --spec-draft-n-max 4`,
    );
  });

  test("a drafter that goes takes its flags and variables with it", () => {
    expect(edited("v0.4.0", LINE, { drafting: [{ kind: "ngram-map-k" }] })).toBe(
      "llama-server --spec_type ngram-map-k --spec-ngram-map-k-min-hits 2 -t 1",
    );
    const env = { LLAMA_ARG_SPEC_TYPE: "ngram-mod", LLAMA_ARG_SPEC_DRAFT_CACHE_TYPE_K: "q8_0" };
    expect(edited("v0.4.0", LINE, { drafting: [] }, env)).toBe(
      "env -u LLAMA_ARG_SPEC_TYPE -u LLAMA_ARG_SPEC_DRAFT_CACHE_TYPE_K llama-server -t 1",
    );
    expect(edited("v0.4.0", "llama-server -md d", { drafting: [] })).toBe("llama-server");
    const hub = "llama-server -hfd a/b --spec-replace x y";
    expect(edited("6999", hub, { drafting: [] })).toBe("llama-server");
    const unset = usersEngine("v0.4.0", "env -u LLAMA_ARG_SPEC_TYPE llama-server", env);
    expect(unset.defaults(model).drafting).toEqual([]);
  });

  test("ik_llama.cpp's other keys stay with their drafter", () => {
    const line = "llama-server --spec-type suffix:suffix_corpus='a,b' --spec-type mtp:heads=2";
    expect(edited("ik", line, { drafting: parseDrafting("suffix:match=3") })).toBe(
      "llama-server --spec-type suffix:suffix_min_match_len=3,suffix_corpus='a,b'",
    );
  });

  test("llama-bench probes it once drafting is off", () => {
    const engine = usersEngine("v0.4.0", LINE, { LLAMA_ARG_SPEC_DRAFT_P_SPLIT: "0.2" });
    expect(engine.probing.accepts(engine.defaults(model))).toBe(false);
    expect(engine.probing.accepts({ ...engine.defaults(model), drafting: [] })).toBe(true);
  });

  test.for(BUILDS.slice(0, 4))("every flag in the help of %s that names a draft can go", (name) => {
    const lines = readText(fixture(`${name}-server-help.txt`)).match(/^(?:--?[a-z][\w-]*,? *)+/gim);
    const flags = lines
      .filter((line) => /draft|--spec-/.test(line))
      .flatMap((line) => line.match(/[\w-]+/g));
    const line = `llama-server ${flags.map((flag) => `${flag} 1`).join(" ")}`;
    expect(edited(name, line, { drafting: [] })).toBe("llama-server");
  });
});

describe("the text form", () => {
  test("any value is parsed back from its text, and passes the checks", () => {
    const kinds = [...dialect("v0.4.0").drafting.kinds, "suffix"];
    const property = fc.property(anyDrafting(kinds), (drafting) => {
      expect(parseDrafting(draftingText(drafting))).toEqual(drafting);
      checkSettings({ drafting }, []);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test("a path runs to its .gguf, and a label shows its base name", () => {
    const drafting = parseDrafting("ngram-mod+draft-simple:file=C:\\a+b,c\\small.gguf,length=4");
    expect(drafting[1]).toEqual({ kind: "draft-simple", file: "C:\\a+b,c\\small.gguf", length: 4 });
    expect(settingValue({ drafting }, "drafting")).toBe(
      "ngram-mod+draft-simple:file=small.gguf,length=4",
    );
    expect(spellPins({ drafting: [], ubatch: 256 })).toBe("ubatch=256, drafting=off");
    expect(settingValue({ later: [{ a: 1 }] }, "later")).toBe('{"a":1}');
  });

  test.for([
    ["ngram", '--drafting cannot be "ngram"'],
    ["ngram-mod+", '--drafting cannot be ""'],
    ["ngram-mod:size=4", 'A drafter has no "size"'],
    ["ngram-mod:match=four", "must be a number"],
    ["ngram-mod:length=4,least=5", "The least of ngram-mod cannot be 5"],
    ["ngram-simple:least=1", "ngram-simple has no least"],
    ["ngram-mod+ngram-mod", "twice"],
    ["draft-mtp+ngram-mod", "No drafter can follow"],
    ["draft-mtp:confidence=75", "cannot be 75"],
    ["draft-mtp:on-cpu", "lie where the model does"],
    ["draft-simple", "needs a file"],
    ['draft-simple:file="a', "quotes"],
  ])("%s is refused", ([text, cause]) => {
    expect(() => checkSettings({ drafting: parseDrafting(text) }, [])).toThrow(cause);
  });

  test("so is a structured value of the wrong shape, and a kind that the build lacks", () => {
    expect(() => checkSettings({ drafting: "ngram-mod" }, [])).toThrow("--drafting cannot be");
    expect(() => checkSettings({ drafting: [{ kind: "suffix", n: 1 }] }, [])).toThrow("has no n");
    const asked = { drafting: [{ kind: "ngram-mod" }] };
    const on = (engine) => () =>
      settingsFor(engine, { model, cpu }, mergeSettings(asked, null, model), asked);
    expect(on(engineOf("6999"))).toThrow("cannot draft with ngram-mod");
    expect(on(engineOf("v0.4.0", null))).toThrow("Drafting needs llama-server");
    checkSettings({ drafting: [] }, ["embedded"]);
  });

  test("a run from before the setting is one with drafting off", () => {
    const { drafting: _, ...old } = SETTINGS;
    const off = { ...old, drafting: [] };
    expect([...changedSettings(old, off), ...differingSettings(old, off)]).toEqual([]);
    expect(settingsKey(old)).toBe(settingsKey(off));
    const wanted = mergeSettings({}, old, model);
    expect(settingsFor(engineOf("9222"), { model, cpu }, wanted, {}).settings.drafting).toEqual([]);
  });
});
