/** The targets that LLVM's AMDGPU guide marks as APUs. */
const APU = /^gfx(70[03]|705|801|810|90[29c]|1013|103[3567]|1103|115\d)$/;

/** Whether a target such as `gfx1036` is integrated; `null` when it is no target's name. */
export function isApuTarget(target: string | null): boolean | null {
  return target !== null && /^gfx[\da-f]{3,4}$/.test(target) ? APU.test(target) : null;
}

/** The kernel writes `gfx90c` as 90012: major, minor and stepping in pairs of decimal digits. */
export function targetOfVersion(version: number): string {
  const minor = Math.floor(version / 100) % 100;
  return `gfx${Math.floor(version / 10_000)}${minor.toString(16)}${(version % 100).toString(16)}`;
}
