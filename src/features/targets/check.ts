import { once } from "node:events";
import { connect } from "node:net";
import type { Observed } from "../../system/events.ts";
import { bundledLibrary } from "../../engines/all.ts";
import { probePerf } from "../profile/index.ts";
import { type Detection, detectOn } from "../detect/index.ts";
import { FORMAT } from "../../runs/run.ts";
import { forwardingError } from "../../system/target/ssh/failures.ts";
import type { Target } from "../../system/target/target.ts";
import { INSTALL_FIX, workerObstacle } from "../../system/target/worker.ts";
import { onTarget } from "../../system/target/on-target.ts";
import type { Hardware } from "../../hardware/hardware.ts";

type Finding = Pick<Readiness, "detail" | "fix">;

const INSTALLERS: readonly [program: string, command: string][] = [
  ["apt-get", "sudo apt-get install"],
  ["dnf", "sudo dnf install"],
  ["pacman", "sudo pacman -S"],
  ["zypper", "sudo zypper install"],
  ["apk", "sudo apk add"],
  ["brew", "brew install"],
];

/** Each package has this name under all the installers above. */
const TOOLS = [
  {
    id: "compiler",
    neededFor: "building the lab there",
    programs: ["cc", "gcc", "clang"],
    from: "gcc",
  },
  { id: "heaptrack", neededFor: "profile --heap", programs: ["heaptrack"], from: "heaptrack" },
] as const;

/** Connects, and says what is ready there and how to install the rest. */
export function checkTarget(name: string, observed: Observed = {}): Promise<TargetCheck> {
  return onTarget({ ...observed, target: name }, async (target, { signal, onEvent }) => {
    onEvent?.({ type: "status", message: `Looking at ${name}` });
    const roundTripSeconds = await roundTrip(target);
    const detection = await detectOn(target, { signal });
    const check = (id: string, neededFor: string, { detail, fix }: Finding): Readiness => {
      return { id, neededFor, ready: fix === null, detail, fix };
    };
    const checks = [
      check("llama.cpp", "tune, bench, profile and doctor of a model", builds(detection)),
      check("llamatach", "the embedded engine, microbench and the roofline", install(target)),
      check("perf", "profile, and the hotspots of mix, doctor and lab", await perf(target, signal)),
    ];
    for (const { id, neededFor, programs, from } of TOOLS)
      checks.push(check(id, neededFor, await tool(target, programs, from)));
    // Last, since a refusal ends the connection.
    checks.push(check("forwarding", "reaching llama-server", await forwarding(target, name)));
    const { hardware } = detection;
    return { format: FORMAT, kind: "target-check", hardware, roundTripSeconds, checks };
  });
}

async function roundTrip(target: Target): Promise<number> {
  const times: number[] = [];
  while (times.length < 3) {
    const startedMs = performance.now();
    await target.stat(["/no such file"]);
    times.push((performance.now() - startedMs) / 1000);
  }
  return Math.min(...times);
}

function builds({ engines, install: hint }: Detection): Finding {
  const found = engines.filter((facts) => !bundledLibrary(facts));
  const elsewhere = "For a build off PATH, give its folder to --engine, or to `target add --path`.";
  return {
    detail:
      found
        .map(({ id, server }) =>
          server ? id : `${id} has no llama-server, so tune cannot prove its command.`,
        )
        .join("\n") || "No llama-bench on PATH runs.",
    fix: hint && `${hint} ${elsewhere}`,
  };
}

function install(target: Target): Finding {
  const version = target.remote?.install?.version;
  const detail = version ? `Version ${version}` : "It is not on PATH.";
  return { detail, fix: workerObstacle(target) && INSTALL_FIX };
}

async function perf(target: Target, signal: AbortSignal | undefined): Promise<Finding> {
  if (target.platform === "darwin") return { detail: "macOS records with sample.", fix: null };
  const found = await probePerf(target, { signal });
  if ("obstacle" in found) return { detail: found.obstacle.message, fix: found.obstacle.fix };
  return {
    detail: `${found.path} records${found.kernel ? "" : ", but not the kernel"}`,
    fix: null,
  };
}

async function tool(target: Target, programs: readonly string[], from: string): Promise<Finding> {
  const names = [...programs, ...INSTALLERS.map(([program]) => program)];
  const found = await Promise.all(names.map(async (name) => (await target.which(name))[0]));
  const path = found.slice(0, programs.length).find(Boolean);
  if (path) return { detail: path, fix: null };
  const installer = INSTALLERS.find((_, index) => found[programs.length + index])?.[1];
  const fix = installer ? `Run there: ${installer} ${from}` : `Install ${from} there.`;
  return { detail: "It is not on PATH.", fix };
}

/** Nothing listens on the port, so the only question is who turns the connection down. */
async function forwarding(target: Target, name: string): Promise<Finding> {
  const tunnel = await target.forward();
  await once(connect(tunnel.localPort, "127.0.0.1").resume(), "close").catch(() => {});
  await tunnel.release();
  const refusal = forwardingError(name);
  return target.stat(["/"]).then(
    () => ({ detail: "sshd allows it", fix: null }),
    (error: { code?: string }) =>
      error.code === refusal.code
        ? { detail: "sshd forbids it.", fix: refusal.fix }
        : Promise.reject(error),
  );
}

export interface Readiness {
  /** Stable name, such as `perf`. */
  id: string;
  /** What cannot be done there without it. */
  neededFor: string;
  ready: boolean;
  /** What was found, or why it is not ready. */
  detail: string;
  fix: string | null;
}

/** What `target check` gives. It is not stored. */
export interface TargetCheck {
  format: typeof FORMAT;
  kind: "target-check";
  hardware: Hardware;
  roundTripSeconds: number;
  checks: Readiness[];
}
