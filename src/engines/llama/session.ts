import type { Model } from "../../model/model.ts";
import type { Held, Target } from "../../system/target/target.ts";
import type { Endpoint } from "../endpoint.ts";
import type { Launch, Session } from "../engine.ts";
import { SavedCaches, savedCacheName } from "../saved-caches.ts";
import { BenchRunner } from "./bench-runner.ts";
import type { Build } from "./build.ts";
import { startServer } from "./server.ts";

export interface SessionPlan {
  target: Target;
  build: Build;
  model: Model;
  /** The llama-server command of a trial, short of its address. */
  argv(launch: Launch): string[];
  /** Added to each run of llama-bench. */
  benchArgs?: readonly string[];
  /** A saved cache leaves out a draft model's, whose filling would then be timed as generation. */
  hasDraft?: boolean;
}

/** A draft model reads the context only when it is first asked for tokens. */
const DRAFT_STEPS = 8;

export function llamaSession(plan: SessionPlan): Session {
  const { target, build, model } = plan;
  const bench = new BenchRunner(target, build, model, plan.benchArgs);
  // Filling a context is the slowest step, so one server saves what the next can restore.
  let caches = new SavedCaches(model);
  let folder: (Held & { path: string }) | null = null;
  const canSave = !plan.hasDraft && build.server.flags.includes("--slot-save-path");

  const start: Session["start"] = async (launch, limits, prefills = false) => {
    const saveIn = prefills && canSave ? (folder ??= await target.scratch()).path : null;
    const argv = [...plan.argv(launch), ...(saveIn ? ["--slot-save-path", saveIn] : [])];
    const server = await startServer({ target, argv, dialect: build.server, limits });
    if ("failure" in server) return server;
    const prefill: Endpoint["prefill"] = async (prompt) => {
      const [{ settings }, depth] = [launch, prompt.length];
      const name = savedCacheName(settings, depth);
      const wasSaved = saveIn !== null && caches.restore(settings, depth) !== null;
      if (wasSaved && (await server.client.slotAction("restore", name))) return;
      const maxTokens = saveIn ? 1 : DRAFT_STEPS + 1;
      await server.complete({ prompt, maxTokens, ignoreEnd: true, useCache: true });
      if (caches.has(settings, depth)) await server.client.slotAction("save", name);
    };
    return { ...server, prefill };
  };

  return {
    ...(build.facts.server && { start }),
    probe: (probes, limits) => bench.measure(probes, limits),
    allocate: (launch, limits) => bench.allocate(launch, limits),
    async release() {
      await Promise.all([bench.release(), folder?.release()]);
      [caches, folder] = [new SavedCaches(model), null];
    },
  };
}
