import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { installHint } from "../../src/engines/install-hint.ts";
import { locateEngines } from "../../src/engines/locate.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { tempFolder } from "../support/folders.ts";

const locate = (...specs) => locateEngines(localTarget, specs);

function program(path, mode = 0o755) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, "", { mode });
  return path;
}

beforeEach(() => {
  vi.stubEnv("LLAMATACH_HOME", tempFolder());
});
afterEach(() => {
  vi.unstubAllEnvs();
});

describe.skipIf(process.platform === "win32")("finding engines", () => {
  test("with none named: each distinct build on PATH, or else the embedded one", async () => {
    const [first, second] = [tempFolder(), tempFolder()];
    vi.stubEnv("PATH", [first, second].join(delimiter));
    expect(await locate()).toEqual(["embedded"]);
    const builds = [program(join(first, "llama-bench")), program(join(second, "ik_llama-bench"))];
    symlinkSync(builds[0], join(second, "llama-bench"));
    expect(await locate()).toEqual(builds);
    expect(await locate("ik_llama-bench")).toEqual([builds[1]]);
  });

  test("a program, its folder, its checkout and its server all name one build", async () => {
    const checkout = tempFolder();
    const bench = program(join(checkout, "build/bin/llama-bench"));
    const server = program(join(checkout, "build/bin/llama-server"));
    for (const spec of [bench, dirname(bench), checkout, server]) {
      expect(await locate(spec)).toEqual([bench]);
    }
    expect(await locate(bench, "Embedded", checkout)).toEqual([bench, "embedded"]);
  });

  test("what is no engine is bad input, with a fix", async () => {
    const folder = tempFolder();
    for (const spec of ["", folder, join(folder, "absent"), program(join(folder, "text"), 0o644)]) {
      await expect(locate(spec), spec).rejects.toMatchObject({
        name: "InputError",
        code: "engine-missing",
        fix: expect.stringContaining("llama-bench"),
      });
    }
  });

  test("a wrong path offers the build on PATH, and an install only where there is none", async () => {
    const folder = tempFolder();
    vi.stubEnv("PATH", folder);
    const fix = () => locate("llama.cpp/bin").catch((error) => error.fix);
    expect(await fix()).toContain("engine install");
    program(join(folder, "llama-bench"));
    expect(await fix()).toContain(`--engine ${folder}`);
    expect(await fix()).not.toContain("engine install");
  });

  test("the way to install is llamatach's own, or on a machine without it a package manager's", async () => {
    const folder = tempFolder();
    vi.stubEnv("PATH", folder);
    expect(await installHint(localTarget)).toContain("llamatach engine install");
    const bare = { ...localTarget, remote: { install: null } };
    expect(await installHint(bare)).toContain("llama.cpp/releases");
    program(join(folder, "brew"));
    expect(await installHint(bare)).toContain("brew install llama.cpp");
  });
});
