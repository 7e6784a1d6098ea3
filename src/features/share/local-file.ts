import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { dirname, posix } from "node:path";
import { messageOf } from "../../system/errors.ts";
import { writeWhole } from "../../system/store/whole-file.ts";
import { type Delivery, RouteError } from "./routes.ts";
import { findPlace, type Layout, type SharedFile } from "./shared-file.ts";

/** From the working folder. llama-dyno's is flat, and its `search` reads it there. */
export function localPath(layout: Layout, path: string): string {
  return layout === "dyno" ? `dyno-results/${posix.basename(path)}` : `llamatach-results/${path}`;
}

export async function saveLocally(shared: SharedFile): Promise<Delivery> {
  const local = (path: string): string => localPath(shared.layout, path);
  try {
    const { path, duplicate } = await findPlace(shared, async (one) =>
      existsSync(local(one)) ? readFile(local(one), "utf8") : null,
    );
    if (!duplicate) {
      await mkdir(dirname(local(path)), { recursive: true });
      await writeWhole(local(path), shared.content);
    }
    return { route: "file", location: local(path), duplicate, state: null };
  } catch (error) {
    throw new RouteError(messageOf(error));
  }
}
