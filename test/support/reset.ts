/** Runs before each test file, and undoes what the last one in this worker changed. */
import { syncBuiltinESMExports } from "node:module";
import { vi } from "vitest";

vi.resetModules();
vi.restoreAllMocks();
syncBuiltinESMExports();
vi.unstubAllEnvs();
const first = (globalThis.firstEnvironment ??= { ...process.env });
for (const name of Object.keys(process.env)) if (!(name in first)) delete process.env[name];
Object.assign(process.env, first);
