import { execFileSync } from "node:child_process";
import {
  copyFileSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { GIB } from "../../src/system/units.ts";
import { writeGguf } from "../../src/model/gguf/write.ts";
import { writeRandomModel } from "../../src/model/synthetic/random-model.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { open, refusal } from "./opening.ts";

async function written(options = {}, name = "model.gguf") {
  const path = join(tempFolder(), name);
  await writeRandomModel(path, { sparse: true, ...options });
  return path;
}

function saved(content) {
  const path = join(tempFolder(), "model.gguf");
  writeFileSync(path, content);
  return path;
}

describe("a file", () => {
  test("is described from its header, whatever its name", async () => {
    const path = await written(
      { name: "Tiny", layers: 3, quant: "q8_0" },
      `моя модель, "Q4_0" it's.bin`,
    );
    expect((await open(path)).summary).toMatchObject({
      name: "Tiny",
      path,
      source: "file",
      architecture: "llama",
      quant: "Q8_0",
      sizeBytes: statSync(path).size,
      shards: 1,
      layers: 3,
      experts: 0,
      activeExperts: 0,
      vocabulary: 512,
      contextLimit: 8192,
      tensorTypes: [
        { type: "q8_0", tensors: 23 },
        { type: "f32", tensors: 7, sizeBytes: 7 * 256 * 4 },
      ],
    });
  });

  test("reads one embedding row and the active experts for a token", async () => {
    const { summary, tensors } = await open(await written({ experts: 8, activeExperts: 2 }));
    const bytesOf = (pattern) =>
      tensors
        .filter(({ name }) => pattern.test(name))
        .reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
    expect(summary).toMatchObject({ experts: 8, activeExperts: 2 });
    expect(summary.bytesPerToken).toBe(
      bytesOf(/./) - 0.75 * bytesOf(/_exps/) - (511 / 512) * bytesOf(/token_embd/),
    );
  });

  test("is named without control characters, and after its file if the header has no name", async () => {
    expect((await open(await written({ name: "two\nlines" }))).summary.name).toBe("two lines");
    expect((await open(await written({ name: "" }, "plain.gguf"))).summary.name).toBe("plain");
  });
});

describe("bad input", () => {
  const safetensors = Buffer.concat([
    Buffer.from([60, 1, 0, 0, 0, 0, 0, 0]),
    Buffer.from('{"__metadata__":{}}'),
  ]);
  test.for([
    ["an empty file", "", "model-empty", /is empty/],
    ["a web page", "\n<!DOCTYPE html><html>", "model-html", /resolve/],
    [
      "an LFS pointer",
      "version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
      "model-lfs-pointer",
      /git lfs pull/,
    ],
    ["safetensors", safetensors, "model-safetensors", /convert_hf_to_gguf/],
    ["a zip archive", "PK\x03\x04....", "model-not-gguf", /PyTorch/],
    ["a server's refusal", "Entry not found", "model-not-gguf", /"Entry not found"/],
    ["reserved space", Buffer.alloc(4096), "model-not-gguf", /zeros/],
    ["GGML", "tjgg\x03\0\0\0", "model-old-format", /before GGUF/],
    ["GGUF 1", "GGUF\x01\0\0\0", "model-old-format", /version 1/],
    ["a big-endian file", "GGUF\0\0\0\x03", "model-big-endian", /little-endian/],
    ["a later version", "GGUF\x07\0\0\0", "model-unknown-version", /version 7/],
  ])("%s", async ([, content, code, words]) => {
    const path = saved(content);
    const error = await refusal(path);
    expect(error.code).toBe(code);
    expect(error.message).toContain(path);
    expect(`${error.message} ${error.fix}`).toMatch(words);
  });

  test.for([
    ["a projector", { "general.architecture": "clip" }, "model-projector"],
    ["an adapter", { "general.type": "adapter" }, "model-adapter"],
    ["a control vector", { "general.architecture": "controlvector" }, "model-adapter"],
    [
      "an importance matrix",
      { "general.architecture": undefined, "general.type": "imatrix" },
      "model-imatrix",
    ],
    ["an encoder", { "general.architecture": "nomic-bert-moe" }, "model-cannot-generate"],
    ["a model that is not causal", { "llama.attention.causal": false }, "model-cannot-generate"],
    ["an image model", { "general.architecture": "flux" }, "model-not-language"],
    ["a billion layers", { "llama.block_count": 1e9 }, "model-corrupt"],
    ["an impossible shard", { "split.count": 2, "split.no": 5 }, "model-corrupt"],
  ])("%s", async ([, metadata, code]) => {
    expect((await refusal(await written({ metadata }))).code).toBe(code);
  });

  test("a vocabulary alone", async () => {
    const path = join(tempFolder(), "vocab.gguf");
    const metadata = {
      "general.architecture": "llama",
      "tokenizer.ggml.tokens": { type: "string", value: ["a"] },
    };
    await writeGguf(path, { metadata, tensors: [] });
    expect((await refusal(path)).message).toMatch(/only a vocabulary/);
  });

  test.for([
    ["tensors", () => 8],
    ["metadata keys", () => 16],
    ["bytes in a name", () => 24],
    ["items in an array", (bytes) => bytes.indexOf("ggml.tokens") + "ggml.tokens".length + 8],
    ["bytes in a string", (bytes) => bytes.indexOf("<s>") - 8],
  ])("an absurd number of %s, even in a file with room for them", async ([what, place]) => {
    const bytes = readFileSync(await written());
    bytes.writeBigUInt64LE(2n ** 32n, place(bytes));
    const path = saved(bytes);
    truncateSync(path, 100 * GIB);
    expect((await refusal(path)).message).toContain(`claims 4294967296 ${String(what)}`);
  });

  test("a download that lacks its last byte", async () => {
    const path = await written();
    const { size } = statSync(path);
    truncateSync(path, size - 1);
    expect((await refusal(path)).message).toContain(`need ${size.toLocaleString("en-US")}`);
  });

  test("a missing file, an empty name and a web address", async () => {
    expect((await refusal(join(tempFolder(), "none.gguf"))).message).toMatch(
      /no file .*none\.gguf/,
    );
    expect((await refusal("")).code).toBe("model-not-found");
    expect((await refusal("https://huggingface.co/a/b/blob/main/c.gguf")).fix).toContain("hf:a/b");
  });

  test("a folder, with what is in it", async () => {
    const path = await written();
    expect(await refusal(join(path, ".."))).toMatchObject({
      code: "model-is-folder",
      fix: expect.stringContaining(path),
    });
    const weights = tempFolder();
    writeFileSync(join(weights, "model.safetensors"), "");
    expect((await refusal(weights)).fix).toMatch(/convert_hf_to_gguf/);
  });

  test.skipIf(process.platform === "win32")("a pipe, without waiting for a writer", async () => {
    const path = join(tempFolder(), "pipe.gguf");
    execFileSync("mkfifo", [path]);
    expect((await refusal(path)).code).toBe("model-not-a-file");
  });

  // Permissions do not bind root, so the target plays the refusal.
  test.for(["stat", "read"])("a file that may not be reached by %s", async (call) => {
    const denied = () => Promise.reject(Object.assign(new Error("denied"), { code: "EACCES" }));
    const error = await refusal(await written(), { ...localTarget, [call]: denied });
    expect(error).toMatchObject({
      code: "model-unreadable",
      message: expect.stringMatching(/permission/),
    });
  });
});

describe("a model split by llama-gguf-split", () => {
  const splitter = (context, ...argv) =>
    execFileSync(join(build(context, "9222"), "llama-gguf-split"), argv, { stdio: "pipe" });

  async function split(context, { count = 3, flags = [], layers = 2 } = {}) {
    const whole = await written({ layers });
    const stem = join(whole, "..", "часть, 1");
    splitter(context, "--split-max-tensors", layers === 2 ? "8" : "12", ...flags, whole, stem);
    return {
      whole,
      paths: Array.from(
        { length: count },
        (_, index) => `${stem}-0000${index + 1}-of-0000${count}.gguf`,
      ),
    };
  }

  test.for([
    { count: 3, flags: [] },
    { count: 4, flags: ["--no-tensor-first-split"] },
  ])("is the same model from each of $count shards", async (options, context) => {
    const { whole, paths } = await split(context, options);
    const { summary, tensors } = await open(whole);
    const sizeBytes = paths.reduce((sum, path) => sum + statSync(path).size, 0);
    for (const path of paths) {
      const model = await open(path);
      expect(model.summary).toEqual({
        ...summary,
        path: paths[0],
        shards: options.count,
        sizeBytes,
      });
      expect(model.tensors).toEqual(tensors);
    }
  });

  test("is one file again once merged", async (context) => {
    const { whole, paths } = await split(context);
    splitter(context, "--merge", paths[0], `${whole}.merged`);
    expect((await open(`${whole}.merged`)).summary.shards).toBe(1);
  });

  test("is found through a link to one shard, and through links to renamed shards", async (context) => {
    const { paths } = await split(context);
    const links = join(tempFolder(), "links");
    mkdirSync(links);
    symlinkSync(paths[1], join(links, "favourite"));
    expect((await open(join(links, "favourite"))).summary.path).toBe(paths[0]);
    for (const [index, path] of paths.entries()) {
      renameSync(path, join(links, `blob${index}`));
      symlinkSync(join(links, `blob${index}`), path);
    }
    expect((await open(paths[2])).summary.path).toBe(paths[0]);
  });

  test("names the shard that is at fault", async (context) => {
    const { paths } = await split(context);
    const other = await split(context, { layers: 3 });
    copyFileSync(other.paths[1], paths[1]);
    expect((await refusal(paths[0])).code).toBe("model-shard-mismatch");
    truncateSync(paths[1], 5000);
    expect((await refusal(paths[0])).message).toContain(`${paths[1]} is cut short`);
    rmSync(paths[1]);
    expect((await refusal(paths[2])).message).toContain("00002-of-00003.gguf is missing");
    renameSync(paths[0], `${paths[0]}.renamed`);
    expect((await refusal(`${paths[0]}.renamed`)).code).toBe("model-shard-renamed");
  });
});
