import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { llamatach, SHORT, tinyModel } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { build } from "../support/needs.ts";
import { cliFor, expectNothingLeft, openBox } from "./box.ts";

async function failure(cli, ...args) {
  const { status, stdout } = await cli.run(...args, "--json");
  return { status, ...JSON.parse(stdout).error };
}

test("a refused key, a changed or unknown host key and an unreachable host are named", async (context) => {
  const box = await openBox(context);
  const detect = (target) => failure(cliFor(box), "detect", "--target", target);
  const named = (code, words) => ({ status: 1, code, message: expect.stringContaining(words) });
  expect(await detect("stranger")).toMatchObject(named("key-refused", "refused the key"));

  const knownHosts = join(box.folder, "known_hosts");
  writeFileSync(knownHosts, `box ${readFileSync(join(box.folder, "stranger.pub"), "utf8")}`);
  expect(await detect("box")).toMatchObject({
    ...named("host-key-changed", "changed host key"),
    fix: expect.stringMatching(/ssh-keygen -f .* -R .box./),
  });
  writeFileSync(knownHosts, "");
  expect(await detect("box")).toMatchObject(named("host-key-unknown", "unknown host key"));
  expect(readFileSync(knownHosts, "utf8")).toBe("");

  box.link.close();
  expect(await detect("box")).toMatchObject(named("host-unreachable", "is unreachable"));
});

test.for(["-oProxyCommand=true", "me@-x", "ssh://-x", "a b", "a;b", "$(a)", "me@host:22", ""])(
  "the destination %j is refused before ssh starts",
  async (destination) => {
    const cli = llamatach({ PATH: tempFolder() });
    const refused = { status: 2, code: "bad-target" };
    expect(await failure(cli, "detect", "--target", destination)).toMatchObject(refused);
    const { status, stderr } = await cli.run("target", "add", "box", "--", destination);
    expect([status, stderr]).toEqual([2, expect.stringContaining("is no destination")]);
  },
);

test("a missing ssh is named", async () => {
  const cli = llamatach({ PATH: tempFolder() });
  expect(await failure(cli, "detect", "--target", "box")).toMatchObject({ code: "ssh-missing" });
});

test("--copy-model is refused where it would do nothing", async () => {
  expect(await failure(llamatach(), "info", await tinyModel(), "--copy-model")).toMatchObject({
    status: 2,
    fix: expect.stringContaining("--target"),
  });
});

test("named targets are kept beside the other settings, and replaced only on request", async () => {
  const cli = llamatach();
  await cli.json("config", "repo", "some/where");
  await cli.json("target", "add", "box", "me@one", "--path", "~/a b");
  expect(await failure(cli, "target", "add", "BOX", "me@two")).toMatchObject({
    code: "target-exists",
  });
  expect(await failure(cli, "target", "add", "b", "me@two", "--path", "bin")).toMatchObject({
    status: 2,
  });
  expect((await cli.json("target")).targets).toEqual([
    { name: "box", destination: "me@one", path: ["~/a b"] },
  ]);
  await cli.json("target", "add", "box", "ssh://me@[::1]:22", "--force");
  expect((await cli.run("target", "list")).stdout).toMatch(/^box +ssh:\/\/me@\[::1\]:22\n$/);
  expect(await failure(cli, "target", "remove", "other")).toMatchObject({
    fix: "The targets are: box.",
  });
  expect((await cli.json("target", "remove", "Box")).targets).toEqual([]);
  expect((await cli.json("config")).repo).toBe("some/where");
});

test("what a bare target lacks is said before anything starts", async (context) => {
  const engine = build(context, "v0.4.0");
  const box = await openBox(context, { config: "AllowTcpForwarding no" });
  const cli = cliFor(box);
  const [on, model] = [["--target", "box"], await tinyModel()];
  const lacking = { status: 2, code: "target-lacks-llamatach" };
  expect(await failure(cli, "tune", model, on)).toMatchObject(lacking);
  expect(await failure(cli, "bench", model, on, "--engine", "embedded")).toMatchObject(lacking);
  expect(await failure(cli, "microbench", on, "--engine", engine)).toMatchObject(lacking);
  for (const name of [model, "demo"]) {
    expect(await failure(cli, "info", name, on)).toMatchObject({
      status: 2,
      fix: expect.stringContaining("--copy-model"),
    });
  }
  expect(cli.stored()).toEqual([]);

  const { checks } = await cli.json("target", "check", "box");
  expect(Object.fromEntries(checks.map(({ id, ready }) => [id, ready]))).toMatchObject({
    "llama.cpp": false,
    llamatach: false,
    compiler: true,
    forwarding: false,
  });
  const { stdout } = await cli.run("target", "check", "box");
  expect(stdout).toMatch(/^READY\n(.+\n)*compiler +\S+$/m);
  expect(stdout).toMatch(/^Not ready: forwarding, for reaching llama-server\nsshd forbids it\./m);
  const there = box.give(model, "tiny.gguf");
  expect(await failure(cli, "tune", there, on, "--engine", engine, SHORT)).toMatchObject({
    code: "forwarding-refused",
  });
  await expectNothingLeft(box);
});
