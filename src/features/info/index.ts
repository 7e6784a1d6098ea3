export { info, type InfoOptions, type MemoryPlace, type ModelInfo } from "./info.ts";
