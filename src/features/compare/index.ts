export { compare, type CompareOptions } from "./compare.ts";
export type { StudyComparison } from "./studies.ts";
