/** The user's workloads, folders of models, and the values of flags that have a grammar. */
import * as v from "valibot";
import { checkDrafting } from "../../src/engines/drafting-checks.ts";
import { parseDrafting } from "../../src/engines/drafting-text.ts";
import { draftingSchema } from "../../src/engines/schema.ts";
import { serverUrl } from "../../src/features/watch/proxy/address.ts";
import { fileTexts } from "../../src/measure/text/request-file.ts";
import { proxyFor } from "../../src/model/hub/proxy.ts";
import { openModel } from "../../src/model/open.ts";
import { parseOverrides } from "../../src/model/overrides.ts";
import type { Target } from "../../src/system/target/target.ts";
import { safetensors, withLength } from "./models.ts";
import { factsOf, holding, type Parsers, seedsOf } from "./parser.ts";

const USER = { role: "user", content: [{ type: "text", text: "Hi" }] };
const REQUESTS = [
  { messages: [USER], max_tokens: 64, stop: "a" },
  { body: { messages: [USER, { role: "assistant", content: "Yes" }, USER], tools: [{ a: 1 }] } },
].map((request) => JSON.stringify(request));

const CONFIG = {
  model_type: "qwen3",
  architectures: ["Qwen3ForCausalLM"],
  num_hidden_layers: 2,
  hidden_size: 8,
  num_attention_heads: 2,
  max_position_embeddings: 512,
  vocab_size: 4,
  layer_types: ["full_attention", "sliding_attention"],
  sliding_window: 64,
  quantization: { bits: 4 },
  eos_token_id: [1, 2],
};
const TENSORS = {
  "model.embed_tokens.weight": { dtype: "F16", shape: [4, 8], data_offsets: [0, 64] },
  "model.layers.0.mlp.down_proj.weight": { dtype: "U32", shape: [8, 1], data_offsets: [64, 96] },
  "model.layers.0.mlp.down_proj.scales": { dtype: "F16", shape: [8, 1], data_offsets: [96, 112] },
};

async function readModelFolder(config: Buffer, weights: Buffer): Promise<unknown> {
  const of = (path: string): Buffer => (path.endsWith(".json") ? config : weights);
  const target: Target = {
    ...holding(weights),
    list: () => Promise.resolve([["config.json", "model.safetensors"]]),
    stat: (paths) => Promise.resolve(paths.map((path) => factsOf(of(path)))),
    read: (path, offset, lengthBytes) => holding(of(path)).read(path, offset, lengthBytes),
  };
  const facts = { ...factsOf(config), kind: "folder" } as const;
  const { model } = await openModel("/a", facts, { source: "file" }, target, { asFolder: true });
  return [model.summary, model.tensors];
}

export const INPUTS: Parsers = {
  "workload-file": {
    form: "json",
    seeds: seedsOf(...REQUESTS, REQUESTS.join("\n")),
    read: (input) =>
      fileTexts("a", String(input)).lines?.map(({ maxTokens, history }) => [maxTokens, history]),
  },
  "folder-config": {
    form: "json",
    seeds: seedsOf(CONFIG),
    read: (input) => readModelFolder(input, safetensors(TENSORS, 112)),
  },
  "folder-tensors": {
    form: "json",
    seeds: seedsOf(TENSORS),
    read: (input) => readModelFolder(Buffer.from(JSON.stringify(CONFIG)), withLength(input, 112)),
  },
  drafting: {
    form: "text",
    seeds: seedsOf(
      'ngram-mod:match=4+draft-simple:file="a,b.gguf",length=4,on-cpu',
      "ngram-simple:length=15",
      "draft-mtp:file=models/small-q8_0.gguf",
    ),
    read(input) {
      const drafting = parseDrafting(String(input));
      checkDrafting(drafting);
      return v.parse(draftingSchema, drafting);
    },
  },
  "override-tensor": {
    form: "text",
    seeds: seedsOf(String.raw`blk\.([89]|1[0-5])\.ffn_down\.=CPU,exps=CUDA0`),
    read: (input) => parseOverrides(String(input)),
  },
  address: {
    form: "text",
    seeds: seedsOf("http://127.0.0.1:8080/v1/models", "[::1]:8080", ":8080"),
    read: (input) => serverUrl(String(input)).href,
  },
  "proxy-variables": {
    form: "text",
    seeds: seedsOf("http://me:a%2Fb@proxy:3128/ localhost,.example.com,mirror:8080"),
    read(input) {
      const [https_proxy, no_proxy] = String(input).split(" ");
      return proxyFor(new URL("https://example.invalid"), { https_proxy, no_proxy });
    },
  },
};
