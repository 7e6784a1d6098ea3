/** The files in which Ollama, LM Studio and our own downloads say what they hold. */
import { readService } from "../../src/engines/ollama/build.ts";
import { findStored } from "../../src/engines/ollama/store.ts";
import { readReceipts } from "../../src/model/hub/receipt.ts";
import { lmStudioModels, searchLmStudio } from "../../src/model/stores/lm-studio.ts";
import { ollamaModels, searchOllama } from "../../src/model/stores/ollama.ts";
import { localTarget } from "../../src/system/target/local.ts";
import type { Target } from "../../src/system/target/target.ts";
import { MODEL } from "./models.ts";
import { type Parsers, seedsOf } from "./parser.ts";

/** A Linux machine with just these files. */
function withFiles(files: Readonly<Record<string, Buffer | string>>): Target {
  const namesIn = (folder: string): string[] =>
    Object.keys(files).flatMap((path) =>
      path.startsWith(`${folder}/`) ? path.slice(folder.length + 1).split("/", 1) : [],
    );
  return {
    ...localTarget,
    platform: "linux",
    homeFolder: "/h",
    env: {},
    list: (folders) => Promise.resolve(folders.map((folder) => [...new Set(namesIn(folder))])),
    readTexts: (paths) => Promise.resolve(paths.map((path) => files[path]?.toString() ?? null)),
  };
}

const OLLAMA = "/h/.ollama/models";
const layer = (type: string, digit: string): object => ({
  mediaType: `application/vnd.ollama.image.${type}`,
  digest: `sha256:${digit.repeat(64)}`,
});
const MANIFEST = {
  config: layer("config", "c"),
  layers: [layer("params", "b"), layer("model", "a")],
};
const PARAMETERS = { num_ctx: 8192, stop: ["a"] };

async function readOllama(
  manifest: Buffer | string,
  parameters: Buffer | string,
): Promise<unknown> {
  const target = withFiles({
    [`${OLLAMA}/manifests/registry.ollama.ai/library/a/latest`]: manifest,
    [`${OLLAMA}/blobs/sha256-${"b".repeat(64)}`]: parameters,
  });
  await ollamaModels(target);
  const { found } = await searchOllama("a", target);
  const summary = { ...MODEL.summary, ...found?.origin, path: found?.path ?? "" };
  const stored = await findStored(target, { ...MODEL, summary });
  if (![summary.path, ...(stored?.blobs ?? [])].every((path) => path.startsWith(OLLAMA)))
    throw new Error("Misread: a blob lies outside the store");
  return stored?.ctx ?? null;
}

export const STORES: Parsers = {
  "ollama-manifest": {
    form: "json",
    seeds: seedsOf(MANIFEST),
    read: (input) => readOllama(input, JSON.stringify(PARAMETERS)),
  },
  "ollama-params": {
    form: "json",
    seeds: seedsOf(PARAMETERS),
    read: (input) => readOllama(JSON.stringify(MANIFEST), input),
  },
  "ollama-service": {
    form: "text",
    seeds: seedsOf(
      '[Service]\nEnvironment="OLLAMA_MODELS=/a b" OLLAMA_NUM_PARALLEL=4\n',
      "EnvironmentFile=-/a\nOLLAMA_KV_CACHE_TYPE='q8_0' # why\n",
    ),
    async read(input) {
      const target = withFiles({ "/etc/systemd/system/ollama.service": input, "/a": input });
      await ollamaModels(target);
      const { variables } = await readService(target);
      return Object.keys(variables).length > 0 ? variables : null;
    },
  },
  "lm-studio-store": {
    form: "json",
    // One input stands for both its settings and a manifest of its catalogue.
    seeds: seedsOf({ downloadsFolder: "/m", dependencies: [{ modelKeys: ["c/d", "me/A-GGUF"] }] }),
    async read(input) {
      const target = withFiles({
        "/h/.lmstudio/settings.json": input,
        "/h/.lmstudio/hub/models/a/b/manifest.json": input,
        "/m/me/A-GGUF/a-Q8_0.gguf": "",
      });
      await lmStudioModels(target);
      return (await searchLmStudio("a/b@q8_0", target)).found;
    },
  },
  receipt: {
    form: "json",
    seeds: seedsOf({
      label: "hf:a/b:Q8_0",
      selectors: ["", "Q8_0"],
      files: [{ path: "a.gguf", sizeBytes: 9 }],
      drafters: [{ kind: "draft-mtp", label: "hf:a/b:mtp", sizeBytes: 3 }],
    }),
    read: async (input) => (await readReceipts(["/a"], withFiles({ "/a/receipt.json": input })))[0],
  },
};
