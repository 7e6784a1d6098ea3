export const KIB: number = 1024;
export const MIB: number = 1024 * KIB;
export const GIB: number = 1024 * MIB;

export function formatBytes(bytes: number): string {
  if (bytes >= GIB) return `${(bytes / GIB).toFixed(2)} GiB`;
  if (bytes >= MIB) return `${(bytes / MIB).toFixed(1)} MiB`;
  if (bytes >= KIB) return `${(bytes / KIB).toFixed(1)} KiB`;
  return `${Math.round(bytes)} B`;
}

const TIME_UNITS = { s: 1, ms: 1e3, µs: 1e6, ns: 1e9 } as const;

/** A measured time, to so many figures, in the largest unit that leaves a whole digit. */
export function formatTime(seconds: number, figures: number = 3): string {
  const scaled = (scale: number): number => Number((seconds * scale).toPrecision(figures));
  const [unit, scale] = Object.entries(TIME_UNITS).find(
    ([name, one]) => Math.abs(scaled(one)) >= 1 || name === "ns" || seconds === 0,
  ) as [string, number];
  const isWhole = Math.abs(scaled(scale)) >= 10 ** (figures - 1) || seconds === 0;
  return `${isWhole ? (seconds * scale).toFixed(0) : (seconds * scale).toPrecision(figures)} ${unit}`;
}

/** How long work takes, as a person would say it. */
export function formatDuration(seconds: number): string {
  if (seconds < 0.9995) return `${(seconds * 1000).toFixed(0)} ms`;
  if (seconds < 9.995) return `${seconds.toFixed(2)} s`;
  const whole = Math.round(seconds);
  if (whole < 120) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}
