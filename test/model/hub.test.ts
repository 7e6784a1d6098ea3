import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { InputError, WorkError } from "../../src/system/errors.ts";
import { findHub } from "../../src/model/hub/hub.ts";
import { listFiles } from "../../src/model/hub/listing.ts";
import { request as hubRequest } from "../../src/model/hub/request.ts";
import { fetchHubModel } from "../../src/model/hub/resolve.ts";
import { transferFile } from "../../src/model/hub/transfer.ts";
import { contentOf, freshTarget, listen, mockHub, REPOSITORY, sendRange } from "./mock-hub.ts";

const SPEC = `hf:${REPOSITORY}`;
const NAME = "tiny-Q4_K_M.gguf";
const HALF = contentOf(NAME).length / 2;

const failure = (spec, target, observed = {}) =>
  fetchHubModel(spec, target, observed).catch((error) => error);
const holds = (path, name) => readFileSync(path).equals(contentOf(name));
const modelFiles = (home) =>
  readdirSync(home, { recursive: true }).filter((path) => path.includes(".gguf"));

function sendHalf(_, response, bytes) {
  response.writeHead(200, { "content-length": bytes.length }).write(bytes.subarray(0, HALF));
}

/** Leaves the first half of the file on disk, as Ctrl-C does. */
async function interrupt({ target, faults, home }) {
  const controller = new AbortController();
  faults.push(sendHalf);
  const stopped = failure(SPEC, target, { signal: controller.signal });
  const part = () => join(home, modelFiles(home)[0]);
  await expect.poll(() => readFileSync(part()).length, { timeout: 10_000 }).toBe(HALF);
  controller.abort();
  expect((await stopped).name).toBe("AbortError");
  return part();
}

describe("a download", () => {
  test("brings every shard from every page into one folder, with progress", async () => {
    const shards = [1, 2, 3].map((n) => `Q8_0/моя #1-Q8_0-0000${n}-of-00003.gguf`);
    const { target, home } = await mockHub(["README.md", NAME, ...shards, "mmproj-Q8_0.gguf"]);
    const events = [];
    const path = await fetchHubModel(`${SPEC}:q8_0`, target, { onEvent: (e) => events.push(e) });

    expect(basename(path)).toBe(basename(shards[0]));
    expect(modelFiles(home)).toHaveLength(3);
    for (const shard of shards)
      expect(holds(join(dirname(path), basename(shard)), shard)).toBe(true);
    const transfers = events.filter(({ type }) => type === "transfer");
    expect(transfers[0]).toMatchObject({ label: `${SPEC}:Q8_0`, doneBytes: 0 });
    expect(transfers.at(-1)).toMatchObject({ doneBytes: 6 * HALF, totalBytes: 6 * HALF });
  });

  test("is used again under any of its names, with no request", async () => {
    const { target, hub } = await mockHub([NAME, "tiny-Q8_0.gguf"]);
    const path = await fetchHubModel(`${SPEC}:Q4_K_M`, target, {});
    hub.requests.length = 0;
    for (const spec of [SPEC, `${SPEC}:q4_k_m`.toLowerCase(), `${SPEC}:${NAME}`]) {
      expect(await fetchHubModel(spec, target, {})).toBe(path);
    }
    expect(hub.requests).toEqual([]);
  });

  test("of another quant does not become the default", async () => {
    const { target } = await mockHub([NAME, "tiny-Q8_0.gguf"]);
    await fetchHubModel(`${SPEC}:Q8_0`, target, {});
    const offline = { ...target, env: { ...target.env, HF_HUB_OFFLINE: "1" } };
    expect(await failure(SPEC, offline)).toMatchObject({
      code: "hub-offline",
      fix: expect.stringContaining(`${SPEC}:Q8_0`),
    });
    expect(basename(await fetchHubModel(SPEC, target, {}))).toBe(NAME);
  });

  test("that was cut short on disk is fetched again", async () => {
    const { target } = await mockHub([NAME]);
    truncateSync(await fetchHubModel(SPEC, target, {}), 10);
    expect(holds(await fetchHubModel(SPEC, target, {}), NAME)).toBe(true);
  });

  test("happens once when two callers want it", async () => {
    const { target, storage, faults } = await mockHub([NAME]);
    let secondWaits;
    const waiting = new Promise((done) => (secondWaits = done));
    const onEvent = ({ message }) => message?.startsWith("Waiting") && secondWaits();
    faults.push((...exchange) => waiting.then(() => sendRange(...exchange)));
    const paths = await Promise.all([1, 2].map(() => fetchHubModel(SPEC, target, { onEvent })));
    expect(paths[0]).toBe(paths[1]);
    expect(storage.requests).toHaveLength(1);
  });

  test("never starts without room for it", async () => {
    const entry = (listed) => ({ ...listed, size: 2 ** 52 });
    const { target, storage } = await mockHub([NAME], { entry });
    expect((await failure(SPEC, target)).code).toBe("disk-full");
    expect(storage.requests).toEqual([]);
  });

  test("ignores names that could leave the folder", async () => {
    const names = ["../up.gguf", "a/../../up.gguf", "/up.gguf", "..\\up.gguf", "C:up.gguf"];
    const { target } = await mockHub([...names, "line\nbreak.gguf", "\u001b[2J.gguf"]);
    expect((await failure(SPEC, target)).code).toBe("hub-no-gguf");
  });
});

describe("a broken transfer", () => {
  test("resumes in the next run", async () => {
    const mock = await mockHub([NAME]);
    await interrupt(mock);
    expect(holds(await fetchHubModel(SPEC, mock.target, {}), NAME)).toBe(true);
    expect(mock.storage.requests.map(({ range }) => range)).toEqual([undefined, `bytes=${HALF}-`]);
  });

  test("starts again if the server ignores the range", async () => {
    const mock = await mockHub([NAME]);
    await interrupt(mock);
    mock.faults.push((_, response, bytes) => response.end(bytes));
    expect(holds(await fetchHubModel(SPEC, mock.target, {}), NAME)).toBe(true);
    expect(mock.storage.requests).toHaveLength(2);
  });

  test("keeps its part through a sign-in page", async () => {
    const mock = await mockHub([NAME]);
    await interrupt(mock);
    mock.faults.push((_, response) => response.end("<html>Sign in</html>"));
    expect(holds(await fetchHubModel(SPEC, mock.target, {}), NAME)).toBe(true);
    expect(mock.storage.requests.at(-1).range).toBe(`bytes=${HALF}-`);
  });

  test("starts again if the saved part is damaged", async () => {
    const mock = await mockHub([NAME]);
    writeFileSync(await interrupt(mock), Buffer.alloc(HALF));
    expect(holds(await fetchHubModel(SPEC, mock.target, {}), NAME)).toBe(true);
  });

  test("goes on after a stall and a server error", async () => {
    const env = { HF_HUB_DOWNLOAD_TIMEOUT: "0.5" };
    const { target, faults, storage } = await mockHub([NAME], { env });
    faults.push(sendHalf, (_, response) => response.writeHead(503).end());
    const said = [];
    const path = await fetchHubModel(SPEC, target, { onEvent: (e) => said.push(e.message) });
    expect(holds(path, NAME)).toBe(true);
    expect(storage.requests.at(-1).range).toBe(`bytes=${HALF}-`);
    expect(said.join("\n")).toMatch(/no data for 500 ms.*HTTP 503/s);
  });

  test("with the wrong bytes leaves nothing behind", async () => {
    const { target, faults, home } = await mockHub([NAME]);
    faults.push((_, response) => response.end(contentOf("another file")));
    expect((await failure(SPEC, target)).code).toBe("hub-bad-hash");
    expect(modelFiles(home)).toEqual([]);
  });

  test("of a file outside LFS is caught by git's hash", async () => {
    const blob = createHash("sha1")
      .update(`blob ${2 * HALF}\0`)
      .update(contentOf(NAME));
    const oid = blob.digest("hex");
    const entry = (listed) => ({ ...listed, oid, lfs: undefined });
    const { target, faults } = await mockHub([NAME], { entry });
    faults.push((_, response) => response.end(contentOf("another file")));
    expect((await failure(SPEC, target)).code).toBe("hub-bad-hash");
    expect(holds(await fetchHubModel(SPEC, target, {}), NAME)).toBe(true);
  });
});

describe("the token", () => {
  test("goes to the hub and not to where it redirects", async () => {
    const { target, hub, storage } = await mockHub([NAME], { env: { HF_TOKEN: "hf_mock" } });
    await fetchHubModel(SPEC, target, {});
    expect(hub.requests.map((r) => r.authorization)).toEqual(["Bearer hf_mock", "Bearer hf_mock"]);
    expect(storage.requests.map((r) => r.authorization)).toEqual([undefined]);
  });

  test("is read from the hub's own file", async () => {
    const { target, hub } = await mockHub([NAME]);
    const folder = join(target.homeFolder, ".cache", "huggingface");
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "token"), "hf_mock\n");
    await fetchHubModel(SPEC, target, {});
    expect(hub.requests[0].authorization).toBe("Bearer hf_mock");
  });

  test.each(["hf_mock", "hf_mock\nmore"])("%j stays out of errors", async (HF_TOKEN) => {
    const { target } = await mockHub([], { env: { HF_TOKEN } });
    const error = await failure("hf:acme/absent", target);
    expect(error).toBeInstanceOf(InputError);
    expect(inspect(error)).not.toContain("hf_mock");
  });
});

describe("a refusal", () => {
  test.each(["hf:", "hf:acme", "hf:../up", "hf:acme/..", "hf:a/b/c", "hf:a/b:", "hf:a/b?c"])(
    "of %s needs no request",
    async (spec) => {
      const { target, hub } = await mockHub([]);
      expect((await failure(spec, target)).code).toBe("hub-bad-spec");
      expect(hub.requests).toEqual([]);
    },
  );

  test("of an unknown repository is bad input, and is not retried", async () => {
    const { target, hub } = await mockHub([]);
    expect(await failure("hf:acme/absent", target)).toMatchObject({
      name: "InputError",
      code: "hub-not-found",
    });
    expect(hub.requests).toHaveLength(1);
  });

  test("of a gated repository says where to accept its terms", async () => {
    const gated = { code: "hub-gated", fix: expect.stringContaining(`/${REPOSITORY}`) };
    const hub = await listen((_, reply) =>
      reply.writeHead(403, { "x-error-code": "GatedRepo" }).end(),
    );
    expect(await failure(SPEC, freshTarget({ HF_ENDPOINT: hub.url }).target)).toMatchObject(gated);

    const entry = (listed) => ({ ...listed, lfs: { oid: "*".repeat(64) } });
    expect(await failure(SPEC, (await mockHub([NAME], { entry })).target)).toMatchObject(gated);
  });

  test("by a network that drops connections or wants a sign-in is a failure of the work", async () => {
    const dropping = await listen((request) => request.socket.destroy());
    const portal = await listen((_, response) => response.end("<html>Sign in</html>"));
    for (const [{ url }, code] of [
      [dropping, "hub-unreachable"],
      [portal, "hub-bad-reply"],
    ]) {
      const error = await failure(SPEC, freshTarget({ HF_ENDPOINT: url }).target);
      expect(error).toBeInstanceOf(WorkError);
      expect(error.code).toBe(code);
    }
  });
});

test("a large file is asked for in pieces, since the hub refuses to send it whole", async () => {
  const { target, storage, home } = await mockHub([NAME]);
  const hub = { ...(await findHub(target)), pieceBytes: 80_000 };
  const [file] = await listFiles(hub, REPOSITORY, {});
  const [url, path] = [`${hub.endpoint}/${REPOSITORY}/resolve/main/${NAME}`, join(home, NAME)];
  await transferFile(hub, { repository: REPOSITORY, url, file, path, onProgress() {} }, {});
  expect(storage.requests.map(({ range }) => range)).toEqual([
    "bytes=0-79999",
    "bytes=80000-159999",
    "bytes=160000-",
  ]);
  expect(holds(path, NAME)).toBe(true);
});

test("the hub's rate limit says how long to wait", async () => {
  const { url } = await listen((_, reply) =>
    reply.writeHead(429, { ratelimit: '"api";r=0;t=55' }).end(),
  );
  const hub = await findHub(freshTarget({ HF_ENDPOINT: url }).target);
  await expect(hubRequest(hub, { url, repository: REPOSITORY }, () => {})).rejects.toMatchObject({
    retryAfterMs: 55_000,
    message: expect.stringContaining("HF_TOKEN"),
  });
});
