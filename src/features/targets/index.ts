export { checkTarget, type Readiness, type TargetCheck } from "./check.ts";
export {
  addTarget,
  type AddTargetOptions,
  removeTarget,
  type TargetList,
  targets,
} from "./targets.ts";
