import { resolve } from "node:path";
import { defineConfig, type Plugin } from "vitest/config";

const files = (...names: string[]): string[] => names.map((name) => `test/${name}.test.ts`);

/** They need only Node, and every core. */
const EMBEDDED = files("cli/embedded", "hardware/{bandwidth,load}");

/** They time outside engines or profile a program, and engines spin badly when they share a core. */
const ENGINES = files(
  "cli/{builds,command,devices,text,users}",
  "compare/compare",
  "docs/commands",
  "doctor/{engines,programs,self-check}",
  "faults/{disturbances,kills}",
  "lab/real-weights",
  "microbench/gate",
  "mix/cli",
  "other-engines/{lmstudio,vllm}",
  "ollama/ollama",
  "pick/{engines,hub}",
  "profile/record-*",
  "ssh/{doctor,microbench,mix,profile}",
  "watch/journey",
);

/** They run outside engines, mostly on one thread, and no speed decides their results. */
const UNTIMED = files(
  "cli/{bench-models,bench-text,kept-commands,lifecycle,mixed-cache,workloads}",
  "compare/seams",
  "engines/{contract,devices,filled-caches,placed-tensors,real-engines}",
  "faults/{disk,streams}",
  "lab/{commands,tutorial}",
  "model/{demo,random-model}",
  "other-engines/mlx",
  "quality/routes",
  "results/real-tools",
  "ssh/{lab,tune}",
  "watch/{causes,clients}",
);

/** They drive other outside programs: compilers, shells, git, sshd, Chromium and npm. */
const TOOLS = files(
  "cli/{completion,emit,report,wizard}",
  "command/fetched",
  "compare/commands",
  "engine/build",
  "load/urls",
  "flame/{exports,flamegraph}",
  "install/*",
  "lab/kernels-*",
  "microbench/kernels",
  "mix/{agreement,emulated}",
  "model/{memory-engine,server-memory}",
  "profile-files/{heaptrack,perf-data}",
  "{report,results}/page",
  "share/submit",
  "ssh/{refusals,target}",
);

/** An OpenMP thread that waits then soon gives up its core, which another test file needs. */
const SHARING = { GOMP_SPINCOUNT: "2000" };

const GROUPS = [
  {
    name: "core",
    include: files("**/*"),
    exclude: [...EMBEDDED, ...ENGINES, ...UNTIMED, ...TOOLS],
    // Most of these files take less time than a new worker and its imports.
    isolate: false,
    setupFiles: "test/support/reset.ts",
  },
  { name: "embedded", include: EMBEDDED, maxWorkers: 1 },
  { name: "tools", include: TOOLS, env: SHARING },
  { name: "untimed", include: UNTIMED, env: SHARING },
  { name: "engines", include: ENGINES, maxWorkers: 1 },
];

/** Tests get the built code. Node loads and runs that faster than Vite does the source. */
const built: Plugin = {
  name: "built",
  enforce: "pre",
  resolveId(id) {
    const name = /^(?:\.\.\/)+src\/(.*)\.ts$/.exec(id)?.[1];
    return name && resolve(import.meta.dirname, "dist", `${name}.js`);
  },
};

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
    projects: GROUPS.map((group, groupOrder) => ({
      plugins: [built],
      test: {
        server: { deps: { external: [/\/dist\//] } },
        maxWorkers: "100%",
        testTimeout: 300_000,
        hookTimeout: 300_000,
        sequence: { groupOrder },
        ...group,
      },
    })),
  },
});
