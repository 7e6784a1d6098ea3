/**
 * The makers' releases, as GitHub lists them. A stable release (`v0.4.0`) holds no programs: its
 * nightly-tag.txt names the nightly one (`b10809`) that does. GitHub gives each file's SHA-256.
 */
import * as v from "valibot";
import { type Hub, hubAt } from "../../model/hub/hub.ts";
import { type HubFile, isPlainName } from "../../model/hub/listing.ts";
import { type Reply, request, withRetries } from "../../model/hub/request.ts";
import { InputError, WorkError } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import type { Target } from "../../system/target/target.ts";
import { MIB } from "../../system/units.ts";
import { safeCount } from "../../system/schema.ts";

export const REPOSITORY = "ggml-org/llama.cpp";
export const OR_BUILD = "Or compile one here, with `llamatach engine install --build`.";
export const TAG: RegExp = /^\w[\w.-]{0,63}$/;
const VARIABLE = "LLAMATACH_RELEASES_URL";
const POINTER = "nightly-tag.txt";
/** A release's list takes about 100 kB. */
const MAX_REPLY_BYTES: number = 4 * MIB;

const releaseSchema = v.object({
  tag_name: v.pipe(v.string(), v.regex(TAG)),
  assets: v.array(
    v.object({
      name: v.string(),
      size: safeCount,
      digest: v.nullish(v.string()),
      browser_download_url: v.pipe(v.string(), v.url(), v.regex(/^https?:/)),
    }),
  ),
});

export interface Release {
  tag: string;
  /** A `hash` is empty where GitHub has none, as for files from before June 2025. */
  files: Required<HubFile>[];
}

export function releaseServer(target: Target): Hub {
  const hub = hubAt(target, VARIABLE, `https://api.github.com/repos/${REPOSITORY}/releases`);
  const refusal = (status: number): Error | null => {
    if (status === 404) {
      const fix = `Give --release a tag from https://github.com/${REPOSITORY}/releases, such as v0.4.0 or b10809.`;
      return new InputError(
        "release-not-found",
        `${hub.endpoint} has no such release or file.`,
        fix,
      );
    }
    if (![401, 403, 429].includes(status)) return null;
    const message = `${hub.endpoint} refused to answer (HTTP ${status}). GitHub takes 60 questions an hour from one address.`;
    return new WorkError("release-refused", message, `Try again later. ${OR_BUILD}`);
  };
  return { ...hub, refusal };
}

/** The release with the programs of `tag`, or else of the latest stable one. */
export async function findRelease(
  hub: Hub,
  tag: string | undefined,
  observed: Observed,
): Promise<Release> {
  const get = (url: string): Promise<string> => {
    const asked = { url, repository: REPOSITORY, signal: observed.signal };
    return withRetries(() => request(hub, asked, textOf), observed);
  };
  const named = readRelease(await get(`${hub.endpoint}/${tag ? `tags/${tag}` : "latest"}`));
  const pointer = named.files.find(({ path }) => path === POINTER);
  if (!pointer || named.files.some(({ path }) => path.includes("-bin-"))) return named;
  const nightly = (await get(pointer.url)).trim();
  if (!TAG.test(nightly)) throw badReply();
  return readRelease(await get(`${hub.endpoint}/tags/${nightly}`));
}

export function readRelease(text: string): Release {
  const release = v.safeParse(v.pipe(v.string(), v.parseJson(), releaseSchema), text);
  if (!release.success) throw badReply();
  const files = release.output.assets
    .filter(({ name }) => isPlainName(name) && !name.includes("/"))
    .map(({ name, size, digest, browser_download_url: url }) => {
      const hash = /^sha256:([\da-f]{64})$/.exec(digest ?? "")?.[1] ?? "";
      return { path: name, sizeBytes: size, hashKind: "sha256" as const, hash, url };
    });
  return { tag: release.output.tag_name, files };
}

async function textOf({ body }: Reply): Promise<string> {
  const chunks: Uint8Array[] = [];
  let sizeBytes = 0;
  for await (const chunk of body) {
    sizeBytes += chunk.length;
    if (sizeBytes > MAX_REPLY_BYTES) throw badReply();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

function badReply(): WorkError {
  return new WorkError(
    "release-bad-reply",
    "The server answered with something other than a release of llama.cpp.",
    `Check ${VARIABLE}, and whether this network wants you to sign in.`,
  );
}
