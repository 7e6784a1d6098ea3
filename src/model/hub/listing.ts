import { json } from "node:stream/consumers";
import * as v from "valibot";
import { WorkError } from "../../system/errors.ts";
import type { Observed } from "../../system/events.ts";
import type { Hub } from "./hub.ts";
import { type Reply, request, withRetries } from "./request.ts";
import { safeCount } from "../../system/schema.ts";

export interface HubFile {
  /** Within the repository, with forward slashes. */
  path: string;
  sizeBytes: number;
  /** Large files have a SHA-256; small ones only git's SHA-1, which covers a short prefix too. */
  hashKind: "sha256" | "git";
  hash: string;
  /** Its address, if it is not on the hub. */
  url?: string;
}

const Page = v.array(
  v.object({
    type: v.string(),
    path: v.string(),
    oid: v.string(),
    size: v.optional(safeCount, 0),
    lfs: v.nullish(v.object({ oid: v.string() })),
  }),
);

// <https://huggingface.co/api/models/a/b/tree/main?cursor=ZXlK>; rel="next"
const NEXT_PAGE = /<([^>]+)>\s*;\s*rel="?next"?/;

/** Every file on the main branch whose name is safe to use on any system. */
export async function listFiles(
  hub: Hub,
  repository: string,
  observed: Observed,
): Promise<HubFile[]> {
  const files = new Map<string, HubFile>();
  const pages = new Set([`${hub.endpoint}/api/models/${repository}/tree/main?recursive=true`]);
  for (const url of pages) {
    const asked = { url, repository, signal: observed.signal };
    const { entries, next } = await withRetries(() => request(hub, asked, readPage), observed);
    for (const { type, path, oid, size, lfs } of entries) {
      if (type !== "file" || !path.split("/").every(isPlainName)) continue;
      const hashKind = lfs ? "sha256" : "git";
      files.set(path, { path, sizeBytes: size, hashKind, hash: lfs?.oid ?? oid });
    }
    if (next && URL.canParse(next, url)) pages.add(new URL(next, url).href);
  }
  return [...files.values()];
}

async function readPage({
  host,
  headers,
  body,
}: Reply): Promise<{ entries: v.InferOutput<typeof Page>; next: string | undefined }> {
  const parsed = await json(body).catch((error: unknown) => {
    if (error instanceof SyntaxError) return null;
    throw error;
  });
  const page = v.safeParse(Page, parsed);
  if (!page.success) {
    throw new WorkError(
      "hub-bad-reply",
      `${host} answered with something other than a list of files.`,
      "Check HF_ENDPOINT, and whether this network wants you to sign in.",
    );
  }
  return { entries: page.output, next: NEXT_PAGE.exec(headers.get("link") ?? "")?.[1] };
}

/** Whether it names something inside a folder, on any system. */
export function isPlainName(name: string): boolean {
  return !/^\.*$|[\\:\p{Cc}\p{Cs}]/u.test(name);
}
