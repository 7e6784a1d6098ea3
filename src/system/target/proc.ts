/** How Linux spells what it says of CPUs and processes. */

/** Expands the kernel's `0-3,8,10-11`. */
export function parseCpuList(text: string | null | undefined): number[] {
  return [...(text ?? "").matchAll(/(\d+)(?:-(\d+))?/g)].flatMap(([, first, last = first]) =>
    Array.from({ length: Number(last) - Number(first) + 1 }, (_, step) => Number(first) + step),
  );
}

/** What follows the name in `/proc/PID/stat`, which may hold anything: `4242 (name) STATE parent group ...` */
export function statFields(stat: string): string[] {
  return stat.slice(stat.lastIndexOf(")") + 2).split(" ");
}
