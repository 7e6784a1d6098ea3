import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { findHub } from "../../src/model/hub/hub.ts";
import { listFiles } from "../../src/model/hub/listing.ts";
import { freshTarget, listen, REPOSITORY } from "./mock-hub.ts";

const clock = { seconds: 0 };
vi.spyOn(timers, "setTimeout").mockImplementation(async (ms) => void (clock.seconds += ms / 1000));
syncBuiltinESMExports();

async function listedAfter(seconds, headers) {
  clock.seconds = 0;
  const { url } = await listen((_, reply) =>
    clock.seconds < seconds ? reply.writeHead(429, headers).end() : reply.end("[]"),
  );
  return listFiles(await findHub(freshTarget({ HF_ENDPOINT: url }).target), REPOSITORY, {});
}

test.for([
  { ratelimit: '"api";r=0;t=300' },
  { ratelimit: '"api";r=0;t=299' },
  { "retry-after": "20" },
  { "retry-after": "86400" },
  {},
])("a 429 with %o is outlasted for one window, and no longer", async (headers) => {
  expect(await listedAfter(300, headers)).toEqual([]);
  await expect(listedAfter(Infinity, headers)).rejects.toThrow(/429.*HF_TOKEN/);
  expect(clock.seconds).toBeLessThanOrEqual(602);
});
