export { labCompare, type LabCompareOptions, labWatch, type LabWatchOptions } from "./compare.ts";
export type { LabRun, VariantResult } from "./kind.ts";
export { labBuild, labCheck, labInit } from "./lab.ts";
export type { LabBuildOptions, LabOptions } from "./options.ts";
export { labDocument } from "./report/document.ts";
export type { LabBuild, LabCheck, LabInit, LabText } from "./results.ts";
export { labRun, type LabRunOptions } from "./run.ts";
export { USER } from "./sources/recipe.ts";
