import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { drafterBytes, findDrafters, openDrafter } from "../../src/model/drafters.ts";
import { writeGguf } from "../../src/model/gguf/write.ts";
import { fetchHubModel } from "../../src/model/hub/resolve.ts";
import { writeRandomModel } from "../../src/model/synthetic/random-model.ts";
import { vocabularyMetadata } from "../../src/model/synthetic/vocabulary.ts";
import { InputError } from "../../src/system/errors.ts";
import { tempFolder } from "../support/folders.ts";
import { USUAL_PLAN } from "./engine-figures.ts";
import { freshTarget, mockHub, REPOSITORY } from "./mock-hub.ts";
import { open, refusal } from "./opening.ts";
import { TINY_SHAPES } from "./shapes.ts";

async function write(path, options = {}) {
  await writeRandomModel(path, { sparse: true, layers: 1, ...options });
  return path;
}

/** A model of 16 layers that are 256 wide, alone in its folder, on a machine with empty stores. */
async function setUp() {
  const { home, target: fresh } = freshTarget({});
  // Only on Linux are there stores outside the home folder.
  const target = { ...fresh, platform: "darwin" };
  const folder = tempFolder();
  const beside = (name) => join(folder, name);
  const model = await open(await write(beside("big.gguf"), { layers: 16, quant: "q8_0" }));
  const find = async (offered, of = model) =>
    (await findDrafters(of, target, { offered })).drafters.map(
      ({ kind, model }) => `${kind} ${model ? basename(model.summary.path) : "own"}`,
    );
  return { home, target, beside, model, find };
}

async function trained(path, architecture, keys, names = ["blk.0.attn_q.weight"]) {
  const own = { block_count: 1, embedding_length: 256, "attention.head_count": 4, ...keys };
  await writeGguf(path, {
    metadata: {
      "general.architecture": architecture,
      ...vocabularyMetadata(512),
      ...Object.fromEntries(Object.entries(own).map(([k, v]) => [`${architecture}.${k}`, v])),
    },
    tensors: names.map((name) => ({ name, type: "q8_0", shape: [64, 64] })),
  });
  return path;
}

const reads = (...value) => ({ target_layers: { type: "i32", value } });
const EAGLE = { ...reads(2, 8, 16), target_hidden_size: 256 };
const HEADS = { block_count: 17, nextn_predict_layers: 1 };
const HEAD = ["blk.16.nextn.eh_proj.weight"];
const withToken = (id) => {
  const { value } = vocabularyMetadata(512)["tokenizer.ggml.tokens"];
  return { "tokenizer.ggml.tokens": { type: "string", value: value.with(id, "other") } };
};

describe("a search", () => {
  test("gives the offered, the trained and then the small ones, cheapest first", async () => {
    const { beside, find } = await setUp();
    await write(beside("a.gguf"), { layers: 3 });
    await write(beside("b.gguf"));
    await trained(beside("eagle3-big.gguf"), "eagle3", EAGLE);
    const costly = await write(beside("costly.gguf"), { layers: 6, quant: "q8_0" });
    const found = ["draft-eagle3 eagle3-big.gguf", "draft-simple b.gguf", "draft-simple a.gguf"];
    expect(await find()).toEqual(found);
    expect(await find([costly, costly])).toEqual(["draft-simple costly.gguf", ...found]);
    expect(await find([beside("a.gguf")])).toEqual([found[2], found[0], found[1]]);
  });

  test("passes over the model's other forms, and bad neighbours", async () => {
    const { beside, find } = await setUp();
    const model = await open(await write(beside("f16.gguf"), { layers: 16, quant: "f16" }));
    await write(beside("q4.gguf"), { layers: 16 });
    await write(beside("vision.gguf"), { metadata: { "general.type": "mmproj" } });
    await write(beside("foreign.gguf"), { metadata: withToken(300) });
    const good = await write(beside("good.gguf"));
    writeFileSync(beside("cut.gguf"), readFileSync(good).subarray(0, 5000));
    writeFileSync(beside("empty.gguf"), "");
    mkdirSync(beside("folder.gguf"));
    symlinkSync(beside("loop.gguf"), beside("loop.gguf"));
    symlinkSync(good, beside("link.gguf"));
    expect(await find([], model)).toEqual(["draft-simple good.gguf"]);
  });

  test("looks in the hub's cache, LM Studio and Ollama", async () => {
    const { home, target, model } = await setUp();
    await write(join(home, "models/hub/a/b/0123/small.gguf"));
    await write(join(target.homeFolder, ".lmstudio/models/a/b/small.gguf"), { layers: 2 });
    const store = join(target.homeFolder, ".ollama/models");
    const hash = createHash("sha256").digest("hex");
    await write(join(store, "blobs", `sha256-${hash}`), { layers: 3 });
    const tags = join(store, "manifests/registry.ollama.ai/library/small");
    const layers = [{ mediaType: "application/vnd.ollama.image.model", digest: `sha256:${hash}` }];
    mkdirSync(tags, { recursive: true });
    writeFileSync(join(tags, "latest"), JSON.stringify({ layers }));
    writeFileSync(join(tags, "damaged"), "{");
    const { drafters } = await findDrafters(model, target, {});
    expect(drafters.map((one) => one.model.summary.source)).toEqual(["hub", "lmstudio", "ollama"]);
  });

  test("reads no large file, and a limited number of small ones", async () => {
    const { beside, target, model } = await setUp();
    await write(beside("large.gguf"), { layers: 32 });
    for (let index = 0; index < 50; index++) writeFileSync(beside(`${index}.gguf`), "GGUF");
    const read = vi.spyOn(target, "read");
    await findDrafters(model, target, {});
    const names = new Set(read.mock.calls.map(([path]) => basename(path)));
    expect([names.size, names.has("large.gguf")]).toEqual([32, false]);
  });

  test("takes the file's own heads only with their tensor", async () => {
    const { beside, find } = await setUp();
    await TINY_SHAPES.hybrid(beside("heads.gguf"));
    expect(await find([], await open(beside("heads.gguf")))).toEqual(["draft-mtp own"]);
    const metadata = { "llama.nextn_predict_layers": 1 };
    const stripped = await write(beside("stripped.gguf"), { layers: 2, metadata });
    expect(await find([], await open(stripped))).toEqual([]);
  });
});

describe("an offered file", () => {
  test.for([
    [{ vocabulary: 640 }, null],
    [{ vocabulary: 641 }, "size of its vocabulary is 641"],
    [{ metadata: withToken(4) }, null],
    [{ metadata: withToken(5) }, "token 5"],
    [{ metadata: { "tokenizer.ggml.model": "gpt2" } }, "type of tokenizer"],
    [{ metadata: { "tokenizer.ggml.add_bos_token": undefined } }, null],
    [{ metadata: { "tokenizer.ggml.add_bos_token": false } }, "BOS"],
    [{ metadata: { "tokenizer.ggml.bos_token_id": 3 } }, "BOS"],
    [{ metadata: { "tokenizer.ggml.eos_token_id": 3 } }, null],
    [{ metadata: { "tokenizer.ggml.add_eos_token": true } }, "EOS"],
  ])("needs the model's vocabulary, case %#", async ([options, problem]) => {
    const { beside, find } = await setUp();
    const found = find([await write(beside("small.gguf"), options)]);
    expect(await found.then(String, (error) => error.message)).toContain(problem ?? "draft-simple");
  });

  test.for([
    ["eagle3", EAGLE, undefined, "draft-eagle3"],
    ["eagle3", { ...EAGLE, target_hidden_size: 512 }, undefined, "width that it is for is 512"],
    ["dflash", { ...reads(1, 15), "attention.causal": false }, undefined, "draft-dflash"],
    ["dflash", reads(1, 15), ["markov_w1.weight"], "draft-dspark"],
    ["dflash", reads(1, 16), undefined, "reads layer 16"],
    ["llama", HEADS, HEAD, "draft-mtp"],
    ["qwen35", HEADS, HEAD, "architecture that it is for"],
    ["gemma4-assistant", { embedding_length_out: 256 }, undefined, '"gemma4"'],
  ])("of %s is tied to one model, case %#", async ([architecture, keys, names, outcome]) => {
    const { beside, find } = await setUp();
    const path = await trained(beside("head.gguf"), architecture, keys, names);
    expect(await find([path]).then(String, (error) => error.message)).toContain(outcome);
    expect((await refusal(path)).code).toBe("model-cannot-generate");
  });

  test("is not the model itself", async () => {
    const { beside, find } = await setUp();
    symlinkSync(beside("big.gguf"), beside("link.gguf"));
    const error = await find([beside("link.gguf")]).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toContain("the model itself");
  });
});

test("a command's drafter opens unchecked, and a missing one is null", async () => {
  const { beside, target, model } = await setUp();
  const path = await write(beside("foreign.gguf"), { vocabulary: 1024, layers: 8, quant: "q8_0" });
  const { kind, costShare } = await openDrafter(path, model, target);
  expect(kind).toBe("draft-simple");
  expect(costShare).toBeCloseTo(0.52, 1);
  expect(await openDrafter(beside("missing.gguf"), model, target)).toBeNull();
});

test("a file of MTP heads has a cache for those layers alone", async () => {
  const { beside, target, model } = await setUp();
  const path = await trained(beside("mtp-big.gguf"), "llama", HEADS, HEAD);
  const heads = (await openDrafter(path, model, target)).model;
  const cacheBytes = USUAL_PLAN.ctx * 2 * 256 * 2;
  const small = { ...USUAL_PLAN, ubatch: 1 };
  expect(drafterBytes(model, heads, small) / cacheBytes).toBeCloseTo(1, 1);
});

describe("a drafter in the model's repository", () => {
  const names = ["big-Q4_0.gguf", "mtp-big-Q4_0.gguf"];
  const drafter = `hf:${REPOSITORY}:${names[1]}`;

  test("is named with its size, and the hub is not asked", async () => {
    const { target, hub } = await mockHub(names);
    const path = await fetchHubModel(`hf:${REPOSITORY}:Q4_0`, target, {});
    expect(basename(path)).toBe(names[0]);
    const model = await open(await write(path));
    model.summary.source = "hub";
    hub.requests.length = 0;
    const { warnings } = await findDrafters(model, target, {});
    expect(warnings).toHaveLength(1);
    expect(warnings[0].message).toMatch(new RegExp(`195.* KiB.*--draft ${drafter}$`));
    expect(hub.requests).toEqual([]);
  });

  test("is fetched by its name, and never for a quant, whatever an old receipt says", async () => {
    const { target } = await mockHub(names);
    const path = await fetchHubModel(drafter, target, {});
    expect(basename(path)).toBe(names[1]);
    const receipt = join(dirname(path), "receipt.json");
    const { label, files } = JSON.parse(readFileSync(receipt, "utf8"));
    writeFileSync(receipt, JSON.stringify({ label, files, selectors: ["Q4_0"] }));
    expect(basename(await fetchHubModel(`hf:${REPOSITORY}:Q4_0`, target, {}))).toBe(names[0]);
  });
});
