import { readFileSync } from "node:fs";
import { quote } from "shlex";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { readProgram } from "../../src/terminal/command-line.ts";
import { checkResults } from "../../src/index.ts";
import { runPath, saveRun } from "../../src/runs/save.ts";
import {
  hideSecretsInText,
  hideSecretsInWords,
  hideSecretValues,
} from "../../src/system/secrets.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { folderOf } from "../results/files.ts";
import { tempFolder } from "../support/folders.ts";
import { storedRun } from "./stored.ts";
import { anonymise } from "../../src/runs/redact/redact.ts";

const NOBODY = { home: "", users: [], hosts: [] };
const LONG = "s3cret".repeat(4);

const SECRETS = [
  ...[
    "HF_TOKEN LLAMA_API_KEY OPENAI_APIKEY DB_PASS HF_AUTH AWS_SECRET_ACCESS_KEY MY_CREDENTIALS",
    "LLAMA_ARG_MCP_SERVERS_JSON PGPASSWORD MYSQL_PWD SSHPASS GITHUB_PAT SECRET_KEY_BASE",
    "DEVELOPER_TOKEN SPLUNK_TOKEN",
  ].flatMap((names) => names.split(" ").map((name) => [`${name}=s3cret s3cret`])),
  ...[
    "--api-key --api_key --apikey -hft --hf-token --mcp-servers-json --key --auth -password",
    "--passwd --credentials --clientSecret --passphrase --oauth2-bearer --cookie",
  ].flatMap((flags) => flags.split(" ").flatMap((flag) => [[flag, "s3cret"], [`${flag}=s3cret`]])),
  ["--api-key", "-s3cret"],
  ["--api-key", "--s3cret"],
  ["-u", "bob:s3cret"],
  ["--user=bob:s3cret"],
  ["-ubob:s3cret"],
  ["-H", "Authorization: Bearer s3cret"],
  ["-H", "Authorization:Basic s3cret"],
  ["-H", "Cookie: a=s3cret; b=s3cret"],
  ["--header=X-Auth-Token: s3cret"],
  ["-p", "Send it as Bearer s3cret, please"],
  ["-d", "user=a&password=s3cret"],
  ["-d", '{"accessToken":"s3cret"}'],
  ["--chat-template-kwargs", '{"think": false, "api_key": "s3cret \\" s3cret"}'],
  ["HTTP_PROXY=http://bob:s3cret@localhost:3128"],
  ["-mu", "https://bob:s3cret@s3cret@huggingface.co/m.gguf"],
  ["-mu", "https://s3cret@huggingface.co/m.gguf"],
  ["--url=https://huggingface.co/m.gguf?sig=s3cret"],
  ["redis://:s3cret@localhost"],
  ...["hf_", "ghp_", "github_pat_", "glpat-", "sk-proj-"].map((prefix) => [prefix + LONG]),
  [`AKIA${LONG.toUpperCase()}`],
  ["sh", "-c", `API_KEY='s3cret s3cret' run|curl -H "Authorization: Bearer s3cret"`],
  ["sh", "-c", `bash -c 'run --api-key "s3cret"'; export A_TOKEN=s3cret`],
];

const ORDINARY = [
  ["--max-tokens", "5", "--tokenizer", "gpt2", "--tokenizer=gpt2", "--prompt-tokens", "8"],
  ["--eos-token", "2", "--ms-per-token=3", "--two-pass", "in.txt", "--no-auth", "--port", "1"],
  ["--api-key-file", "keys.txt", "--ssl-key-file=k", "--keep", "4", "--compat", "x", "-ub", "64"],
  ["--override-kv", "a.key=int:1,tokenizer.ggml.add_bos_token=bool:false"],
  ["--chat-template-kwargs", '{"enable_thinking": false, "bos_token": "<s>", "max_tokens": 5}'],
  ["TOKENIZERS_PARALLELISM=false", "OMP_NUM_THREADS=5", "GGML_BYPASS=1", "GGML_MONKEY=1"],
  ["-mu", "https://huggingface.co/m.gguf", "-m", "sk-llama-3.1-8b-instruct-q4.gguf", "-u", "bob"],
  ["-p", 'it\'s a  "test" of the key', "token::next"],
];

const tuneWith = (words) => ({ ...storedRun("tune-command"), serverCommand: ["env", ...words] });
const warnedOf = (message) => ({ ...storedRun("run"), warnings: [{ id: "x", message }] });
const lineOf = (words) => words.map((word) => quote(word)).join(" ");

/** What each route by which a command is stored or shared leaves of it, as a shell's line. */
const ROUTES = {
  async tune(words) {
    const run = tuneWith(words);
    await saveRun(run);
    return lineOf(JSON.parse(readFileSync(runPath(run.id), "utf8")).serverCommand.slice(1));
  },
  "bench --command": async (words) =>
    lineOf((await readProgram(localTarget, ["env", ...words], false)).shown.slice(1)),
  "bench --command --shell": async (words) =>
    (await readProgram(localTarget, lineOf(words), true)).shown.at(-1),
  "redact, in a command": (words) =>
    lineOf(anonymise(tuneWith(words), NOBODY).serverCommand.slice(1)),
  "redact, in a message": (words) => anonymise(warnedOf(lineOf(words)), NOBODY).warnings[0].message,
};

async function failsCheck(run) {
  const { problems } = await checkResults(folderOf({ "run.json": run }));
  return problems.some(({ message }) => message.includes("a key, token"));
}

describe("every route agrees", () => {
  beforeAll(() => void vi.stubEnv("LLAMATACH_HOME", tempFolder()));

  test.for(SECRETS.map((words) => [words]))("that %j holds a secret", async ([words]) => {
    for (const [name, route] of Object.entries(ROUTES)) {
      const line = await route(words);
      expect(line, name).not.toMatch(/s3cret/i);
      expect(await failsCheck(warnedOf(line)), name).toBe(false);
    }
    expect(await failsCheck(tuneWith(words))).toBe(true);
    expect(await failsCheck(warnedOf(lineOf(words)))).toBe(true);
    expect(await failsCheck(anonymise(tuneWith(words), NOBODY))).toBe(false);
  });

  test.for(ORDINARY.map((words) => [words]))("that %j holds none", async ([words]) => {
    for (const [name, route] of Object.entries(ROUTES))
      expect(await route(words), name).toBe(lineOf(words));
    expect(await failsCheck(tuneWith(words))).toBe(false);
  });
});

test("a command to run again loses the whole value, and any other only the secret", () => {
  const words = ["GGML_PROXY=http://bob:pw@proxy", "run", "-d", '{"n": 1, "token":"abc"}'];
  expect(hideSecretValues(words)).toEqual(["GGML_PROXY=<hidden>", "run", "-d", "<hidden>"]);
  expect(hideSecretsInWords(words).join(" ")).toBe(
    'GGML_PROXY=http://<hidden>@proxy run -d {"n": 1, "token":"<hidden>"}',
  );
});

test("a tune keeps the UUID that chooses its GPU", () => {
  const words = ["CUDA_VISIBLE_DEVICES=GPU-5d3a0c4e-91b2-7f60-8a11-0c2d4e6f8a9b", "llama-server"];
  expect(hideSecretValues(words)).toEqual(words);
});

test.for(["a", "-", " ", "-a=", "key", "key=;", '"', "\\", "' ", "http://", "://@", "sk-", 'key"'])(
  "a stranger's file that repeats %j does not stall the search",
  (piece) => {
    const text = `x ${piece.repeat(100_000)}`;
    const start = process.cpuUsage();
    hideSecretsInText(text);
    expect(process.cpuUsage(start).user).toBeLessThan(5e6);
  },
);
