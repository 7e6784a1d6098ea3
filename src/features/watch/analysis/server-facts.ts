/** What llama-server's `/props` says. Asking for it wakes no model and needs no slot. */
import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { bodyOf, send } from "../../../engines/http.ts";
import { hasWindow, isRecurrent } from "../../../model/attention.ts";
import type { Model } from "../../../model/model.ts";
import { resolveModel } from "../../../model/resolve.ts";
import { messageOf, systemCode } from "../../../system/errors.ts";
import type { Warning } from "../../../system/events.ts";
import { count } from "../../../system/schema.ts";
import { localTarget } from "../../../system/target/local.ts";
import { jsonObject } from "../../../system/text-file.ts";
import { isLoopback } from "../proxy/address.ts";
import type { Json } from "../wire/request.ts";
import type { ServerRecord } from "../kind.ts";

const PATIENCE_MS = 400;
/** llama-server sleeps after a second at the soonest. The longer it is idle, the less often it is asked. */
const POLL = { idleMs: 1000, leastMs: 250, share: 0.02 } as const;

export class ServerFacts {
  readonly record: ServerRecord = { model: null, cache: null, slots: null, ctx: null };
  /** When it was last seen to have lost its cache, or to be about to load. */
  reloadedMs = -Infinity;
  /** It is a llama-server of one model, whatever names the requests give. */
  hasProps = false;
  /** Until it has shown itself to be another server, which is then asked no more. */
  mayBeLlamaServer = true;
  readonly #url: URL;
  /** Each process draws its own. */
  #marker: unknown;
  #canSleep = false;
  readonly #named: boolean;

  constructor(url: URL, model: Model | null) {
    this.#url = url;
    this.#named = model !== null;
    if (model) this.#setModel(model);
  }

  /** `asOfMs` is when any reload that it shows had happened. Gives what is worth a warning at the start. */
  async look(asOfMs: number): Promise<Warning | null> {
    const connection = { base: this.#url, signal: AbortSignal.timeout(PATIENCE_MS) };
    let props: Json;
    try {
      props = jsonObject(await bodyOf(await send(connection, "/props")));
    } catch (error) {
      // One that never answers this must not hold up each record.
      if (asOfMs > 0) this.mayBeLlamaServer = this.hasProps;
      const cause = systemCode(error) ?? messageOf(error);
      const fix = /CERT|SIGNATURE/.test(cause)
        ? " Name its certificate in NODE_EXTRA_CA_CERTS."
        : "";
      const message = `Nothing answers at ${this.#url.origin} yet (${cause}).${fix}`;
      return connection.signal.aborted ? null : { id: "no-server", message };
    }
    if (!v.is(count, props?.total_slots) || props.role === "router") {
      // llama-server answers 503 while it loads.
      if (props?.error?.code !== 503) this.mayBeLlamaServer = this.hasProps;
      const message =
        "The server tells its state only for a key, so a restart or a sleep will be an unexplained miss. So will a missing checkpoint, without --model.";
      return props?.error?.code === 401 ? { id: "state-unknown", message } : null;
    }
    const restarted = this.hasProps && props.media_marker !== this.#marker;
    if (restarted || props.is_sleeping) this.reloadedMs = Math.max(this.reloadedMs, asOfMs);
    const ctx: unknown = props.default_generation_settings?.n_ctx;
    this.record.slots = props.total_slots;
    this.record.ctx = v.is(count, ctx) ? ctx : null;
    this.#canSleep = "is_sleeping" in props;
    const isNew = restarted || !this.hasProps;
    [this.hasProps, this.#marker] = [true, props.media_marker];
    if (isNew && !this.#named) await this.#readModel(String(props.model_path));
    return null;
  }

  /** Until `signal` aborts. A sleep shows only while it lasts: a server that is waking answers once it is awake. */
  async lookWhileIdle(idleMs: () => number, signal: AbortSignal): Promise<void> {
    for (
      let lookedMs = 0;
      !signal.aborted;
      await sleep(POLL.leastMs, null, { signal }).catch(() => {})
    ) {
      const [nowMs, idle] = [performance.now(), idleMs()];
      const seenAsleep = this.reloadedMs > nowMs - idle;
      if (
        !this.#canSleep ||
        seenAsleep ||
        idle < POLL.idleMs ||
        nowMs - lookedMs < POLL.share * idle
      )
        continue;
      await this.look((lookedMs = nowMs));
    }
  }

  /** A path on another machine means nothing here. */
  async #readModel(path: string): Promise<void> {
    Object.assign(this.record, { model: null, cache: null });
    if (!isLoopback(this.#url.hostname)) return;
    // A whole path is never taken for a name to download.
    const opened = await resolveModel(localTarget.resolve(path), localTarget, {}).catch(() => null);
    if (opened) this.#setModel(opened.model);
  }

  #setModel(model: Model): void {
    this.record.model = model.summary.path;
    this.record.cache = isRecurrent(model) ? "recurrent" : hasWindow(model) ? "window" : "whole";
  }
}
