import type { Target } from "../../system/target/target.ts";
import { searchLmStudio } from "./lm-studio.ts";
import { searchOllama } from "./ollama.ts";
import type { StoreAnswer } from "./store.ts";

export async function searchStores(spec: string, target: Target): Promise<StoreAnswer> {
  const ollama = await searchOllama(spec, target);
  if (ollama.found) return ollama;
  const lmStudio = await searchLmStudio(spec, target);
  return { found: lmStudio.found, near: [...ollama.near, ...lmStudio.near] };
}
